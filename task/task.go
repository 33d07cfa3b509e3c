// Package task turns images and text into a model's input, and its output into answers.
package task

import (
	"context"
	"errors"
	"fmt"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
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
	Dimensions int   // zero means all of them
	Truncate   *bool // whether a text that is too long is cut, or else refused; nil means as the release says
}

// Answer has the fields of its task set, even if to empty lists, and the others zero.
type Answer struct {
	Labels []Label `json:"labels,omitzero"`

	Width      int         `json:"width,omitzero"` // of the upright image
	Height     int         `json:"height,omitzero"`
	Detections []Detection `json:"detections,omitzero"`

	Embeddings [][]float32 `json:"embeddings,omitzero"`
	Tokens     int         `json:"tokens,omitzero"`

	Truncated Truncation `json:"truncated,omitzero"`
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

	// Outline reads what the model's file says of its outputs. It is nil for a model without a file.
	Outline func() (engine.Outline, error)
	// Samples are photographs for the trials, beside the one that is built in.
	Samples []picture.Image

	// Strict says that a person is present to mend the release, so settings that
	// are suspicious or have no effect are refused. A signed release is served as signed.
	Strict bool
}

// Fit makes the Task for a model, and settles what its outputs mean. Findings tells the outcome.
type Fit func(context.Context, Model) (Task, error)

// Load reads the files that the variants of the release in dir share.
func Load(m *manifest.Manifest, dir string) (_ Fit, err error) {
	var labels []string
	var texts *encoding
	switch {
	case m.Image() != nil:
		labels, err = m.Image().ReadLabels(dir)
	case m.Embed != nil:
		texts, err = loadEncoding(m.Embed, dir)
	default:
		err = fmt.Errorf(`%s takes only tensors: set task = "classify", "detect" or "embed" in its %s`, m.Name, manifest.FileName)
	}
	return func(ctx context.Context, model Model) (Task, error) {
		if model.Strict && m.Image() != nil {
			if err := vetImageKeys(m, model); err != nil {
				return nil, err
			}
		}
		switch {
		case len(model.Outputs) == 0:
			return nil, errors.New("it has no outputs")
		case m.Classify != nil:
			return newClassifier(ctx, m.Classify, labels, model)
		case m.Detect != nil:
			return newDetector(ctx, m.Detect, labels, model)
		}
		return newEmbedder(ctx, texts, model)
	}, err
}

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// BlamesCaller reports whether err is the request's fault, and says nothing about the model.
func BlamesCaller(err error) bool {
	return errors.Is(err, engine.ErrInput) || errors.Is(err, ErrImage) || errors.Is(err, ErrImageSize)
}

// Direct runs a model in this process, for one caller.
func Direct(model *engine.Model, size manifest.Size) Model {
	return Model{Inputs: model.Inputs(), Outputs: model.Outputs(), Size: size, Outline: model.Outline, Strict: true, Run: func(ctx context.Context, inputs []engine.Tensor) ([]engine.Tensor, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return model.Run(inputs)
	}}
}
