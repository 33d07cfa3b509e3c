package task

import (
	"context"
	"errors"

	"edged/engine"
	"edged/internal/manifest"
)

// Request is what a caller wants answered.
type Request struct {
	Image []byte
	TopK  int // zero means the release's own
}

// Answer holds what the task gives.
type Answer struct{ Labels []Label }

// Run runs one model. The outputs need last only until the next call.
type Run func(context.Context, []engine.Tensor) ([]engine.Tensor, error)

// Task answers requests with one model, any number at once.
type Task interface {
	Do(context.Context, Request, Run) (Answer, error)
}

// Fit makes the Task for a model with these ports, and proves it with a trial run.
type Fit func(ctx context.Context, inputs, outputs []engine.Port, run Run) (Task, error)

// Load reads the files that the variants of the release in dir share.
func Load(m *manifest.Manifest, dir string) (Fit, error) {
	labels, err := m.Classify.ReadLabels(dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, inputs, _ []engine.Port, run Run) (Task, error) {
		c, err := NewClassifier(m.Classify, labels, inputs)
		if err != nil {
			return nil, err
		}
		outputs, err := run(ctx, []engine.Tensor{c.Blank()})
		if err != nil {
			return nil, err
		}
		if len(outputs) == 0 {
			return nil, errors.New("it has no outputs")
		}
		return c, c.Check(outputs[0])
	}, nil
}

// BlamesCaller reports whether err is the request's fault, and says nothing about the model.
func BlamesCaller(err error) bool {
	return errors.Is(err, engine.ErrInput) || errors.Is(err, ErrImage) || errors.Is(err, ErrImageSize)
}

// Do labels an image.
func (c *Classifier) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	input, err := c.Input(ctx, request.Image)
	if err != nil {
		return Answer{}, err
	}
	outputs, err := run(ctx, []engine.Tensor{input})
	if err != nil {
		return Answer{}, err
	}
	labels, err := c.Labels(outputs[0], request.TopK)
	return Answer{Labels: labels}, err
}
