// Package task turns images and text into a model's input, and its output into answers.
package task

import (
	"context"
	"errors"
	"fmt"

	"edged/engine"
	"edged/internal/manifest"
	"edged/internal/task/picture"
)

// What can be wrong with a caller's image.
var (
	ErrImage     = picture.ErrUnreadable
	ErrImageSize = picture.ErrTooLarge
)

// Request is an image, or else texts.
type Request struct {
	Image    picture.Image
	TopK     int      // zero means the release's own
	MinScore *float64 // and so does nil

	Texts      []string
	Dimensions int // zero means all of them
}

// Answer has the fields of its task set, even if to empty lists, and the others zero.
type Answer struct {
	Labels []Label `json:"labels,omitzero"`
}

// Run runs one model. The outputs need last only until the next call.
type Run func(context.Context, []engine.Tensor) ([]engine.Tensor, error)

// Task answers requests with one model, any number at once.
type Task interface {
	Do(context.Context, Request, Run) (Answer, error)
}

// Model is one loaded variant.
type Model struct {
	Inputs, Outputs []engine.Port
	Size            manifest.Size // the variant's own, if it has one
	Run             Run
}

// Fit makes the Task for a model, and proves it with a trial run.
type Fit func(context.Context, Model) (Task, error)

// Load reads the files that the variants of the release in dir share.
func Load(m *manifest.Manifest, dir string) (Fit, error) {
	labels, err := m.Classify.ReadLabels(dir)
	return func(ctx context.Context, model Model) (Task, error) {
		if len(model.Outputs) == 0 {
			return nil, errors.New("it has no outputs")
		}
		return newClassifier(ctx, m.Classify, labels, model)
	}, err
}

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// BlamesCaller reports whether err is the request's fault, and says nothing about the model.
func BlamesCaller(err error) bool {
	return errors.Is(err, engine.ErrInput) || errors.Is(err, ErrImage) || errors.Is(err, ErrImageSize)
}
