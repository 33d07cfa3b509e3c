package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/release/manifest"
	"edged/task/media/picture"
)

const (
	usualIoU      = 0.45
	maxCandidates = 10_000 // the best go on to suppression, whose cost is their square
	noBackground  = -1
)

// Box is in the pixels of the upright original image, from its top left corner.
type Box struct {
	Left   float32 `json:"left"`
	Top    float32 `json:"top"`
	Right  float32 `json:"right"`
	Bottom float32 `json:"bottom"`
}

// Detection is one thing in an image.
type Detection struct {
	Label
	Box Box `json:"box"`
}

// detector's settings have nothing left to auto.
type detector struct {
	findings
	settings   manifest.Detect
	input      *imageInput
	layout     layout
	labels     []string
	scores     string
	background int // a class, or noBackground

	// objectnessIsLogit reports that the objectness still needs its sigmoid.
	objectnessIsLogit bool
	// unitsUnseen reports that box_units is assumed, since no trial gave a box.
	unitsUnseen bool
}

func (d *detector) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	outputs, framed, err := d.input.run(ctx, request, run)
	if err != nil {
		return Answer{}, err
	}
	c, fits := d.layout.split(outputs, framed.Rect.Size())
	if !fits {
		return Answer{}, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit its %s head", shapesOf(outputs), d.settings.Head)
	}
	found, err := d.above(c, *cmp.Or(request.MinScore, &d.settings.MinScore), framed)
	if err != nil {
		return Answer{}, err
	}
	tooMany := len(found) > maxCandidates
	found = found[:min(len(found), maxCandidates)]

	size := framed.Original
	whole := Box{0, 0, float32(size.X), float32(size.Y)}
	kept, more := suppress(found, d.settings.IoU, cmp.Or(request.TopK, d.settings.TopK), whole)
	for i, k := range kept {
		kept[i].Label = newLabel(d.labels, k.Index, float64(k.Score))
	}
	return Answer{Width: size.X, Height: size.Y, Detections: kept, Truncated: Truncation{Detections: more || tooMany}}, nil
}

// above gives each candidate its best class, and returns those that score enough, best first.
func (d *detector) above(c candidates, minScore float64, framed picture.Framed) ([]Detection, error) {
	var found []Detection
	for row := range c.count {
		class, score := d.classOf(c, row)
		if float32(score) < float32(minScore) || class < 0 || class == d.background {
			continue
		}
		numbers := c.box(row)
		box := d.place(numbers, framed)
		if !finite(score + float64(box.Left+box.Top+box.Right+box.Bottom)) {
			return nil, errNotFinite
		}
		if d.labels != nil && class >= len(d.labels) {
			return nil, fmt.Errorf("the model found class %d, but detect.labels ends at class %d: correct the labels", class, len(d.labels)-1)
		}
		if d.unitsUnseen && !numbers.isPadding() && numbers.reach() < fractionReach {
			return nil, errors.New(`the model's boxes are too small to be in pixels: set detect.box_units = "fraction"`)
		}
		found = append(found, Detection{Label{Index: class, Score: float32(score)}, box})
	}
	slices.SortStableFunc(found, func(a, b Detection) int { return cmp.Compare(b.Score, a.Score) })
	return found, nil
}

// classOf returns a candidate's best class, which is negative for a row of padding, and its probability.
func (d *detector) classOf(c candidates, row int) (class int, score float64) {
	if c.classes.columns > 0 {
		class = int(c.classes.at(row, 0))
		_, score = c.scores.best(row, noBackground)
	} else {
		class, score = c.scores.best(row, d.background)
	}
	switch d.scores {
	case manifest.ScoresSigmoid:
		score = sigmoid(score)
	case manifest.ScoresSoftmax:
		sum := 0.0
		for column := range c.scores.columns {
			sum += math.Exp(c.scores.at(row, column) - score)
		}
		score = 1 / sum
	}
	if c.objectness.columns == 0 {
		return class, score
	}
	objectness := c.objectness.at(row, 0)
	if d.objectnessIsLogit {
		objectness = sigmoid(objectness)
	}
	return class, score * objectness
}

// place undoes the framing.
func (d *detector) place(numbers boxNumbers, framed picture.Framed) Box {
	corners := numbers.corners(d.settings.Boxes)
	along := func(axis, frame, start, placed, original int) (float32, float32) {
		low, high := corners[axis], corners[axis+2]
		if d.settings.BoxUnits == manifest.UnitsFraction {
			low, high = low*float64(frame), high*float64(frame)
		}
		scale := float64(original) / float64(placed)
		return float32((low - float64(start)) * scale), float32((high - float64(start)) * scale)
	}
	var b Box
	b.Left, b.Right = along(0, framed.Rect.Dx(), framed.Place.Min.X, framed.Place.Dx(), framed.Original.X)
	b.Top, b.Bottom = along(1, framed.Rect.Dy(), framed.Place.Min.Y, framed.Place.Dy(), framed.Original.Y)
	return b
}

// suppress keeps the first topK that lie in the image and overlap no earlier one of their class by more
// than iou, and cuts them to the image. It reports whether there were more. An iou of zero suppresses nothing.
func suppress(found []Detection, iou float64, topK int, image Box) (kept []Detection, more bool) {
	kept = []Detection{}
	for _, next := range found {
		repeats := func(better Detection) bool {
			if better.Index != next.Index {
				return false
			}
			shared := better.Box.within(next.Box).area()
			return shared > iou*(better.Box.area()+next.Box.area()-shared)
		}
		if next.Box.within(image).area() <= 0 || iou > 0 && slices.ContainsFunc(kept, repeats) {
			continue
		}
		if len(kept) == topK {
			more = true
			break
		}
		kept = append(kept, next)
	}
	for i := range kept {
		kept[i].Box = kept[i].Box.within(image)
	}
	return kept, more
}

func (b Box) within(other Box) Box {
	return Box{max(b.Left, other.Left), max(b.Top, other.Top), min(b.Right, other.Right), min(b.Bottom, other.Bottom)}
}

func (b Box) area() float64 { return float64(max(b.Right-b.Left, 0)) * float64(max(b.Bottom-b.Top, 0)) }
