// Package detect finds things in an image. Each way in which models arrange their outputs is a head: one file, and one row in heads.
package detect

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

const (
	usualIoU      = 0.45
	maxCandidates = 10_000 // the best go on to suppression, whose cost is their square
	noBackground  = -1
)

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	labels, err := m.Detect.ReadLabels(dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		return newDetector(ctx, m.Detect, labels, model)
	}, nil
}

// detector's settings have nothing left to auto.
type detector struct {
	task.Findings
	settings   manifest.Detect
	input      *vision.Input
	layout     layout
	labels     []string
	scores     string
	background int // a class, or noBackground

	// objectnessIsLogit reports that the objectness still needs its sigmoid.
	objectnessIsLogit bool
	// numbersTheRest reports that a class past the labels goes by its number, since nobody is present to mend them.
	numbersTheRest bool
	// unitsUnseen reports that box_units is assumed, since no trial gave a box.
	unitsUnseen bool
}

func (d *detector) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	return d.input.Prepare(ctx, request, func(outputs []engine.Tensor, framed picture.Framed) (task.Answer, error) {
		return d.answer(request, outputs, framed)
	})
}

func (d *detector) answer(request task.Request, outputs []engine.Tensor, framed picture.Framed) (task.Answer, error) {
	c, fits := d.layout.split(outputs, framed.Rect.Size())
	if !fits {
		return task.Answer{}, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit its %s head", tensor.ShapesOf(outputs), d.settings.Head)
	}
	found, err := d.above(c, *cmp.Or(request.MinScore, &d.settings.MinScore), framed)
	if err != nil {
		return task.Answer{}, err
	}
	tooMany := len(found) > maxCandidates
	found = found[:min(len(found), maxCandidates)]

	size := framed.Original
	whole := task.Box{Right: float32(size.X), Bottom: float32(size.Y)}
	kept, more := suppress(found, d.settings.IoU, cmp.Or(request.TopK, d.settings.TopK), whole)
	for i, k := range kept {
		kept[i].Label = task.NewLabel(d.labels, k.Index, float64(k.Score))
	}
	return task.Answer{Width: size.X, Height: size.Y, Detections: kept, Truncated: task.Truncation{Detections: more || tooMany}}, nil
}

// above gives each candidate its best class, and returns those that score enough, best first.
func (d *detector) above(c candidates, minScore float64, framed picture.Framed) ([]task.Detection, error) {
	var found []task.Detection
	for row := range c.count {
		class, score := d.classOf(c, row)
		if float32(score) < float32(minScore) || class < 0 || class == d.background {
			continue
		}
		numbers := c.box(row)
		box := d.place(numbers, framed)
		if !tensor.Finite(score + float64(box.Left+box.Top+box.Right+box.Bottom)) {
			return nil, task.ErrNotFinite
		}
		if d.labels != nil && class >= len(d.labels) && !d.numbersTheRest {
			return nil, fmt.Errorf("the model found class %d, but detect.labels ends at class %d: correct the labels", class, len(d.labels)-1)
		}
		if d.unitsUnseen && !numbers.isPadding() && numbers.reach() < fractionReach {
			return nil, errors.New(`the model's boxes are too small to be in pixels: set detect.box_units = "fraction"`)
		}
		found = append(found, task.Detection{Label: task.Label{Index: class, Score: float32(score)}, Box: box})
	}
	slices.SortStableFunc(found, func(a, b task.Detection) int { return cmp.Compare(b.Score, a.Score) })
	return found, nil
}

// classOf returns a candidate's best class, which is negative for a row of padding, and its probability.
func (d *detector) classOf(c candidates, row int) (class int, score float64) {
	if c.classes.Columns > 0 {
		class = int(c.classes.At(row, 0))
		_, score = c.scores.Best(row, noBackground)
	} else {
		class, score = c.scores.Best(row, d.background)
	}
	switch d.scores {
	case manifest.ScoresSigmoid:
		score = tensor.Sigmoid(score)
	case manifest.ScoresSoftmax:
		sum := 0.0
		for column := range c.scores.Columns {
			sum += math.Exp(c.scores.At(row, column) - score)
		}
		score = 1 / sum
	}
	if c.objectness.Columns == 0 {
		return class, score
	}
	objectness := c.objectness.At(row, 0)
	if d.objectnessIsLogit {
		objectness = tensor.Sigmoid(objectness)
	}
	return class, score * objectness
}

// place undoes the framing.
func (d *detector) place(numbers boxNumbers, framed picture.Framed) task.Box {
	corners := numbers.corners(d.settings.Boxes)
	along := func(axis, frame, start, placed, original int) (float32, float32) {
		low, high := corners[axis], corners[axis+2]
		if d.settings.BoxUnits == manifest.UnitsFraction {
			low, high = low*float64(frame), high*float64(frame)
		}
		scale := float64(original) / float64(placed)
		return float32((low - float64(start)) * scale), float32((high - float64(start)) * scale)
	}
	var b task.Box
	b.Left, b.Right = along(0, framed.Rect.Dx(), framed.Place.Min.X, framed.Place.Dx(), framed.Original.X)
	b.Top, b.Bottom = along(1, framed.Rect.Dy(), framed.Place.Min.Y, framed.Place.Dy(), framed.Original.Y)
	return b
}

// suppress keeps the first topK that lie in the image and overlap no earlier one of their class by more
// than iou, and cuts them to the image. It reports whether there were more. An iou of zero suppresses nothing.
func suppress(found []task.Detection, iou float64, topK int, image task.Box) (kept []task.Detection, more bool) {
	kept = []task.Detection{}
	for _, next := range found {
		repeats := func(better task.Detection) bool {
			if better.Index != next.Index {
				return false
			}
			return better.Box.IoU(next.Box) > iou
		}
		if next.Box.Within(image).Area() <= 0 || iou > 0 && slices.ContainsFunc(kept, repeats) {
			continue
		}
		if len(kept) == topK {
			more = true
			break
		}
		kept = append(kept, next)
	}
	for i := range kept {
		kept[i].Box = kept[i].Box.Within(image)
	}
	return kept, more
}
