package task

import (
	"cmp"
	"context"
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
	settings   manifest.Detect
	scores     string
	background int // a column of the scores
	labels     []string
	input      *imageInput
	head       head
}

func newDetector(ctx context.Context, settings *manifest.Detect, labels []string, m Model) (Task, error) {
	input, err := newImageInput(settings.Image, m.Size, m.Inputs)
	if err != nil {
		return nil, err
	}
	outputs, err := input.trial(ctx, m.Run)
	if err != nil {
		return nil, err
	}
	head, err := findHead(settings.Head, outputs, m.Outputs, len(labels), input.framing.Width, input.framing.Height)
	if err != nil {
		return nil, err
	}
	d := &detector{settings: *settings, labels: labels, input: input, head: head}
	blank := head.split(outputs)
	d.settleBoxes(blank.boxes)
	d.settleScores(blank.scores)
	classes := blank.scores.columns
	switch {
	case labels == nil || blank.classes.columns > 0 || blank.scores.rows == 0 || len(labels) == classes:
	case len(labels) == classes-1 && d.background != noBackground:
		d.labels = slices.Insert(slices.Clone(labels), d.background, "background")
	default:
		return nil, fmt.Errorf("as a %s head, its outputs %v score %d classes, but detect.labels has %d: correct the labels, or set detect.head",
			head.kind, shapesOf(outputs), classes, len(labels))
	}
	return d, nil
}

func settle(setting *string, condition bool, yes, no string) {
	if *setting == manifest.Auto {
		*setting = no
		if condition {
			*setting = yes
		}
	}
}

// settleBoxes reads the boxes' form from those that the model proposes for a blank image.
func (d *detector) settleBoxes(boxes grid) {
	inverted := 0 // were they corners
	for row := range boxes.rows {
		if boxes.at(row, 2) < boxes.at(row, 0) || boxes.at(row, 3) < boxes.at(row, 1) {
			inverted++
		}
	}
	kind := d.head.kind
	centres := kind == manifest.HeadYOLOv5 || kind == manifest.HeadYOLOv8 || kind == manifest.HeadScoresBoxes && 4*inverted > boxes.rows
	settle(&d.settings.Boxes, centres, manifest.BoxesCentre, manifest.BoxesCorners)
	small, padding := boxes.all(func(v float64) bool { return math.Abs(v) < 4 }), boxes.all(func(v float64) bool { return v == 0 || v == -1 })
	settle(&d.settings.BoxUnits, small && !padding, manifest.UnitsFraction, manifest.UnitsPixels)
	if d.settings.IoU == 0 && kind != manifest.HeadEndToEnd {
		d.settings.IoU = usualIoU
	}
}

// settleScores takes a class for the background if the model sees it nearly everywhere in a blank image.
func (d *detector) settleScores(scores grid) {
	everywhere := func(column int) bool {
		count := 0
		for row := range scores.rows {
			if best, value := scores.best(row, noBackground); best == column && value > 0.5 {
				count++
			}
		}
		return d.head.kind == manifest.HeadScoresBoxes && scores.columns > 1 && 2*count > scores.rows
	}
	d.background = noBackground
	switch setting := d.settings.Background; {
	case setting == manifest.BackgroundFirst || setting == manifest.Auto && everywhere(0):
		d.background = 0
	case setting == manifest.BackgroundLast || setting == manifest.Auto && everywhere(scores.columns-1):
		d.background = scores.columns - 1
	}
	d.scores = d.settings.Scores
	if d.scores == manifest.Auto && (d.head.kind != manifest.HeadScoresBoxes || scores.all(func(v float64) bool { return v >= 0 && v < 1.01 })) {
		d.scores = manifest.ScoresRaw
	}
	settle(&d.scores, d.background != noBackground, manifest.ScoresSoftmax, manifest.ScoresSigmoid)
}

func (d *detector) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	outputs, framed, err := d.input.run(ctx, request, run)
	if err != nil {
		return Answer{}, err
	}
	c := d.head.split(outputs)
	if c.boxes.columns == 0 {
		return Answer{}, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit its %s head", shapesOf(outputs), d.head.kind)
	}
	found, err := d.above(c, *cmp.Or(request.MinScore, &d.settings.MinScore), framed)
	if err != nil {
		return Answer{}, err
	}
	size := framed.Original
	return Answer{Width: size.X, Height: size.Y,
		Detections: suppress(found, d.settings.IoU, cmp.Or(request.TopK, d.settings.TopK), Box{0, 0, float32(size.X), float32(size.Y)})}, nil
}

// above gives each candidate its best class, and keeps those that score enough.
func (d *detector) above(c candidates, minScore float64, framed picture.Framed) ([]Detection, error) {
	var found []Detection
	for row := range c.boxes.rows {
		class, score := c.scores.best(row, d.background)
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
		if c.objectness.columns > 0 {
			score *= c.objectness.at(row, 0)
		}
		if float32(score) < float32(minScore) {
			continue
		}
		if c.classes.columns > 0 {
			class = int(c.classes.at(row, 0))
		}
		box := d.box(c.boxes, row, framed)
		if !finite(score + float64(box.Left+box.Top+box.Right+box.Bottom)) {
			return nil, errNotFinite
		}
		found = append(found, Detection{Label{Index: class, Score: float32(score)}, box})
	}
	slices.SortStableFunc(found, func(a, b Detection) int { return cmp.Compare(b.Score, a.Score) })
	found = found[:min(len(found), maxCandidates)]
	for i, f := range found {
		found[i].Label = newLabel(d.labels, f.Index, float64(f.Score))
	}
	return found, nil
}

// box undoes the framing.
func (d *detector) box(boxes grid, row int, framed picture.Framed) Box {
	along := func(axis, frame, start, placed, original int) (float32, float32) {
		low, high := boxes.at(row, axis), boxes.at(row, axis+2)
		if d.settings.Boxes == manifest.BoxesCentre {
			low, high = low-high/2, low+high/2
		}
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

// suppress keeps the first topK that lie in the image and overlap no earlier one of their
// class by more than iou, and cuts them to the image. An iou of zero suppresses nothing.
func suppress(found []Detection, iou float64, topK int, image Box) []Detection {
	kept := []Detection{}
	for _, next := range found {
		repeats := func(better Detection) bool {
			if better.Index != next.Index {
				return false
			}
			shared := better.Box.within(next.Box).area()
			return shared > iou*(better.Box.area()+next.Box.area()-shared)
		}
		if len(kept) < topK && next.Box.within(image).area() > 0 && (iou == 0 || !slices.ContainsFunc(kept, repeats)) {
			kept = append(kept, next)
		}
	}
	for i := range kept {
		kept[i].Box = kept[i].Box.within(image)
	}
	return kept
}

func (b Box) within(other Box) Box {
	return Box{max(b.Left, other.Left), max(b.Top, other.Top), min(b.Right, other.Right), min(b.Bottom, other.Bottom)}
}

func (b Box) area() float64 { return float64(max(b.Right-b.Left, 0)) * float64(max(b.Bottom-b.Top, 0)) }
