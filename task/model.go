package task

import (
	"context"
	"fmt"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

// Model is one loaded variant.
type Model struct {
	Inputs, Outputs []engine.Port
	Size            manifest.Size // the variant's own, if it has one
	Run             Run

	// Outline reads what the model's file says of its outputs. It is nil for a model without a file.
	Outline func() (engine.Outline, error)
	// Entries describes each of the variant's models by name, for a task that runs several. The fields above are the first's.
	Entries map[string]Entry
	// Samples are photographs for the trials, beside the one that is built in.
	Samples []picture.Image

	// Strict says that a person is present to mend the release, so settings that
	// are suspicious or have no effect are refused. A signed release is served as signed.
	Strict bool
	// Best says that this is the top of its ladder, for which the task's table was written. Fit.Variant sets it.
	Best bool
	// Image replaces the task's settings for a variant that prepares its images otherwise. Fit.Variant sets it.
	Image *manifest.Image
	// OCR is the variant's settings for that task. Fit.Variant sets it.
	OCR *manifest.OCR
}

// Entry is one of a variant's models.
type Entry struct {
	Signature
	Outline func() (engine.Outline, error) // as in Model
}

// Direct runs a model in this process, for one caller.
func Direct(model *engine.Model, size manifest.Size) Model {
	run := func(ctx context.Context, call Call) ([]engine.Tensor, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if call.Entry != "" {
			return nil, fmt.Errorf("the model has no entry point %q", call.Entry)
		}
		return model.RunAfresh(call.Inputs)
	}
	return Model{Inputs: model.Inputs(), Outputs: model.Outputs(), Size: size, Outline: model.Outline, Strict: true, Run: run}
}

// Load reads the files that the variants of the release in dir share. Each task has one.
type Load func(m *manifest.Manifest, dir string) (Fit, error)

// Fit makes the Task for a model, and settles what its outputs mean.
type Fit func(context.Context, Model) (Task, error)

// Variant fits the task to one variant of m, and names that variant in an error.
func (fit Fit) Variant(ctx context.Context, m *manifest.Manifest, variant int, model Model) (Task, error) {
	model.Best = variant == 0
	model.Image = m.Variants[variant].Image
	model.OCR = m.Variants[variant].OCR
	t, err := fit(ctx, model)
	if err != nil {
		return nil, fmt.Errorf("variant %s does not fit task = %q: %w", m.Variants[variant].Name, m.Task, err)
	}
	return t, nil
}
