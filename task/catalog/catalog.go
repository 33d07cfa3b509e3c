// Package catalog is the one table of tasks. A new task is a folder beside this one, and a row here.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/release/manifest"
	"edged/task"
	"edged/task/classify"
	"edged/task/detect"
	"edged/task/embed"
	"edged/task/ocr"
	"edged/task/pose"
	"edged/task/segment"
)

// Input is what a task's callers send.
type Input int

// The zero Input is that of a release which is not served.
const (
	Tensors Input = iota + 1
	Images
	Texts
	Conversations
)

// Kind is one task.
type Kind struct {
	Name  string // as in model.toml
	Takes Input
	// Load is nil where no task.Task stands between the caller and the model: tensors pass as they are, and package chat streams its answers.
	Load task.Load
}

var kinds = []Kind{
	{Name: manifest.TaskTensor, Takes: Tensors},
	{Name: manifest.TaskClassify, Takes: Images, Load: classify.Load},
	{Name: manifest.TaskDetect, Takes: Images, Load: detect.Load},
	{Name: manifest.TaskSegment, Takes: Images, Load: segment.Load},
	{Name: manifest.TaskPose, Takes: Images, Load: pose.Load},
	{Name: manifest.TaskOCR, Takes: Images, Load: ocr.Load},
	{Name: manifest.TaskEmbed, Takes: Texts, Load: embed.Load},
	{Name: manifest.TaskChat, Takes: Conversations},
}

// Named returns the zero Kind for a name that is no task's.
func Named(name string) Kind {
	at := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name })
	if at < 0 {
		return Kind{}
	}
	return kinds[at]
}

// Of returns a release's task.
func Of(m *manifest.Manifest) Kind { return Named(m.Task) }

// Predicting words the tasks that answer an image or texts, as `"a", "b" or "c"`.
func Predicting() string {
	var names []string
	for _, k := range kinds {
		if k.Load != nil {
			names = append(names, k.Name)
		}
	}
	return task.QuoteChoices(names)
}

// Load is the task.Load of whichever task a release has.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	kind := Of(m)
	if kind.Takes == Conversations {
		return nil, fmt.Errorf("%s is a language model: give it a prompt, or chat with it", m.Name)
	}
	if kind.Load == nil {
		return nil, fmt.Errorf("%s takes only tensors: set task = %s in its %s", m.Name, Predicting(), manifest.FileName)
	}
	fit, err := kind.Load(m, dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		if len(model.Outputs) == 0 {
			return nil, errors.New("it has no outputs")
		}
		return fit.Dequantizing()(ctx, model)
	}, nil
}
