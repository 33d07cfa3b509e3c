// Package preflight loads a release on the operator's CPU with the checks that a
// device makes, so that nothing is signed which every device would refuse.
package preflight

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/chat"
)

// A cache takes memory in proportion to the context, and whether that fits is for each device to say.
const trialContext = 64

var onCPU = engine.Options{Backend: "cpu"}

// Check holds one variant in memory at a time. A build of edged is no model, and passes.
func Check(ctx context.Context, dir string, modelTOML []byte) error {
	m, err := manifest.Parse(modelTOML)
	if err != nil || m.Task == manifest.TaskAgent {
		return err
	}
	l := ladder{manifest: m, dir: dir}
	check := l.checkGraph
	switch {
	case m.Chat != nil:
		check = l.checkChat
	case m.Task != manifest.TaskTensor:
		l.fit, err = task.Load(m, dir)
		if err != nil {
			return err
		}
	}
	for variant := range m.Variants {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := check(ctx, variant); err != nil {
			return err
		}
	}
	return nil
}

type ladder struct {
	manifest *manifest.Manifest
	dir      string
	fit      task.Fit // nil for a release that takes only tensors
	best     task.Signature
}

func (l *ladder) checkGraph(ctx context.Context, variant int) error {
	v := l.manifest.Variants[variant]
	model, err := engine.Open(filepath.Join(l.dir, v.File), onCPU)
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	defer model.Close()
	if _, err := task.WarmUp(model); err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	if variant == 0 {
		l.best = task.Signature{Inputs: model.Inputs(), Outputs: model.Outputs()}
	}
	own := task.Signature{Inputs: task.NameAlike(model.Inputs(), l.best.Inputs), Outputs: task.NameAlike(model.Outputs(), l.best.Outputs)}
	if err := task.CheckNames(l.manifest, variant, own, l.best); err != nil || l.fit == nil {
		return err
	}
	run := func(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) {
		outputs, err := model.Run(inputs)
		if err != nil {
			return nil, err
		}
		return task.InBestOrder(outputs, own.Outputs, l.best.Outputs), nil
	}
	_, err = l.fit.Variant(ctx, l.manifest, variant, task.Model{Inputs: own.Inputs, Outputs: l.best.Outputs, Size: v.Size, Run: run, Outline: model.Outline, Strict: true})
	return err
}

func (l *ladder) checkChat(_ context.Context, variant int) error {
	v := l.manifest.Variants[variant]
	err := loadChat(chat.File{Dir: l.dir, Name: v.File, Chat: *l.manifest.Chat})
	if err != nil {
		return fmt.Errorf("variant %s: %w", v.Name, err)
	}
	return nil
}

func loadChat(file chat.File) error {
	model, err := chat.Load(file)
	if err != nil {
		return err
	}
	if err := model.TemplateError(); err != nil {
		return err
	}
	settings := file.Chat
	settings.Context = min(settings.Context, trialContext)
	settings.Slots = 1
	runner, err := chat.Open(file.Path(), onCPU, settings)
	if err != nil {
		return err
	}
	defer runner.Close()
	_, err = runner.WarmUp()
	return err
}
