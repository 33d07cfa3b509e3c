// Package classify labels a whole image.
package classify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/vision"
)

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	labels, err := m.Classify.ReadLabels(dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		return newClassifier(ctx, m.Classify, labels, model)
	}, nil
}

// classifier labels images. With no labels, each class is named by its index.
type classifier struct {
	task.Findings
	input  *vision.Input
	output int
	scores string // never auto
	labels []string
	topK   int
}

func (c *classifier) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	return c.input.Prepare(ctx, request, func(outputs []engine.Tensor, _ picture.Framed) (task.Answer, error) {
		labels, err := c.best(outputs[c.output], cmp.Or(request.TopK, c.topK))
		if request.MinScore != nil {
			labels = slices.DeleteFunc(labels, func(l task.Label) bool { return l.Score < float32(*request.MinScore) })
		}
		return task.Answer{Labels: labels}, err
	})
}

// check refuses an output that is not one score for each label.
func (c *classifier) check(output engine.Tensor) error {
	classes := tensor.ClassesOf(output)
	if classes == 0 {
		return task.Mark(fmt.Errorf("its output is %s%v, not one float32 or float16 score for each class", output.Type, output.Shape), task.ErrOutputs)
	}
	if classes == 1 && len(c.labels) == 2 {
		return task.Mark(errors.New("it gives one score, but classify.labels has 2: keep only the label that a high score means"), task.ErrLabels)
	}
	if c.labels != nil && len(c.labels) != classes {
		return task.Mark(fmt.Errorf("it scores %d classes, but classify.labels has %d: correct the labels", classes, len(c.labels)), task.ErrLabels)
	}
	return nil
}

// best returns the topK best classes, best first.
func (c *classifier) best(output engine.Tensor, topK int) ([]task.Label, error) {
	if err := c.check(output); err != nil {
		return nil, err
	}
	values := tensor.Floats(output)
	// Minus infinity is how a model rules a class out.
	if slices.ContainsFunc(values, math.IsNaN) {
		return nil, task.ErrNotFinite
	}
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })

	score := scorer(c.scores, values)
	best := make([]task.Label, min(topK, len(order)))
	for rank := range best {
		class := order[rank]
		s := score(values[class])
		if math.IsNaN(s) || math.IsInf(s, 0) {
			return nil, task.ErrNotFinite
		}
		best[rank] = task.NewLabel(c.labels, class, s)
	}
	return best, nil
}

func scorer(kind string, values []float64) func(float64) float64 {
	switch kind {
	case manifest.ScoresRaw:
		return func(v float64) float64 { return v }
	case manifest.ScoresSigmoid:
		return tensor.Sigmoid
	}
	peak, sum := slices.Max(values), 0.0
	for _, v := range values {
		sum += math.Exp(v - peak)
	}
	return func(v float64) float64 { return math.Exp(v-peak) / sum }
}
