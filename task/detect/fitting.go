package detect

import (
	"cmp"
	"context"
	"fmt"

	"edged/release/manifest"
	"edged/task"
	"edged/task/vision"
)

// Fitting is a model that has had its first trials, on its way to a task that finds things.
type Fitting struct {
	*vision.Evidence
	Model    task.Model
	Settings manifest.Detect // with the variant's own preprocessing
	Labels   []string
	Input    *vision.Input
}

// LoadWith is the task.Load of a task that finds things, whose models finish takes over once they have had their trials.
func LoadWith(m *manifest.Manifest, dir string, finish func(context.Context, *Fitting) (task.Task, error)) (task.Fit, error) {
	labels, err := m.Detect.ReadLabels(dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		e, err := vision.ReadEvidence(model)
		if err != nil {
			return nil, err
		}
		f := &Fitting{Evidence: e, Model: model, Settings: *m.Detect, Labels: labels}
		f.Settings.Image = e.SettleLevels(cmp.Or(model.Image, m.Detect.Image), model.Inputs)
		f.Input, err = vision.InputFor(f.Settings.Table, f.Settings.Image, model)
		if err != nil {
			return nil, err
		}
		if err := e.RunTrials(ctx, model, f.Input); err != nil {
			return nil, err
		}
		return finish(ctx, f)
	}, nil
}

// Follow prepares images as a head's family does, where model.toml is silent. If that changes anything, it runs the trials again.
func (f *Fitting) Follow(ctx context.Context, head string, takes manifest.Convention) error {
	given := f.Settings.Image
	image := given.WithConvention(takes)
	changed := image.Size != given.Size
	note := func(key string, value, usual any) {
		if value != usual {
			changed = true
			f.Findings = append(f.Findings, task.Finding{Key: key, Value: value, Evidence: "the " + head + " head is trained so"})
		}
	}
	note("resize", image.Resize, given.Resize)
	if image.Resize == manifest.ResizeLetterbox {
		note("pad_at", image.PadAt, given.PadAt)
		note("pad", image.Pad, given.Pad)
	}
	note("channels", image.Channels, given.Channels)
	note("pixel_max", image.PixelMax, given.PixelMax)
	f.Settings.Image = image
	if !changed {
		return nil
	}
	input, err := vision.NewInput(image, f.Model.Size, f.Model.Inputs)
	if err != nil {
		return err
	}
	f.Input = input
	return f.RunTrials(ctx, f.Model, input)
}

// Columns is the length of a row of the model's table of candidates, with any tail, or zero if it has no such output.
func (f *Fitting) Columns() int { return f.findTable(0).columns }

// HasRowPerCell reports that the table lists every cell of a YOLO's grids, and not only what was found.
func (f *Fitting) HasRowPerCell() bool { return f.findTable(0).anchors > 0 }

func (f *Fitting) findTable(tail int) table {
	head := f.Settings.Head
	return findTable(f.Evidence, len(f.Labels), tail, head != manifest.HeadEndToEnd && head != manifest.HeadRTDETR)
}

// Refuse is task.Refuse with what has been found so far.
func (f *Fitting) Refuse(cause error) (task.Task, error) {
	return task.Refuse(f.Model, f.Findings, cause)
}

// VetKeys refuses keys that have no effect on a head.
func (f *Fitting) VetKeys(head string, keys ...string) error {
	for _, key := range keys {
		if f.Settings.Given(key) {
			return fmt.Errorf("%s.%s has no effect on a %s head: remove it", f.Settings.Table, key, head)
		}
	}
	return nil
}

// VetBoxKeys is VetKeys for a head that has no candidates to decode, suppress or tile.
func (f *Fitting) VetBoxKeys(head string) error {
	return f.VetKeys(head, "boxes", "box_units", "iou", "class_agnostic", "tile_size")
}
