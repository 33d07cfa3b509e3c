// Package detect finds things in an image. Each way in which models arrange their outputs is a head: one file, and one row in heads.
package detect

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

const (
	usualIoU      = 0.45
	maxCandidates = 10_000 // the best go on to suppression, whose cost is their square
	noBackground  = -1
)

// MaxAnswerBytes bounds the masks and key points of one answer, which lists only the best if it would pass that.
const MaxAnswerBytes = 16 << 20

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	return LoadWith(m, dir, func(ctx context.Context, f *Fitting) (task.Task, error) { return f.Detector(ctx, Tail{}) })
}

// detector's settings have nothing left to auto.
type detector struct {
	task.Findings
	settings   manifest.Detect
	input      *vision.Input
	layout     layout
	tail       Tail
	rotated    bool // the tail is each box's angle
	labels     []string
	classes    Classes
	scores     string
	background int // a class, or noBackground

	// objectnessIsLogit reports that the objectness still needs its sigmoid.
	objectnessIsLogit bool
	// numbersTheRest reports that a class past the labels goes by its number, since nobody is present to mend them.
	numbersTheRest bool
	// unitsUnseen reports that box_units is assumed, since no trial gave a box.
	unitsUnseen bool
}

// detect reads the outputs for the view that is framed, and returns what they hold, best first.
func (j *job) detect(outputs []engine.Tensor) ([]task.Detection, error) {
	c, fits := j.layout.split(outputs, j.framed.Rect.Size())
	if !fits {
		return nil, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit its %s head", tensor.ShapesOf(outputs), j.settings.Head)
	}
	found, err := j.above(c)
	if err != nil {
		return nil, err
	}
	kept, more := j.suppress(found[:min(len(found), maxCandidates)], j.topK, task.BoxOf(j.framed.Region))
	j.more = j.more || more || len(found) > maxCandidates
	return j.complete(kept, c.tails, outputs)
}

// complete gives each its label, and whatever the task makes of its tail.
func (j *job) complete(kept []candidate, tails tensor.Grid, outputs []engine.Tensor) (found []task.Detection, err error) {
	read := TailReader(func(*task.Detection, []float64) (bool, error) { return true, nil })
	if j.tail.Reader == nil {
		tails = tensor.Grid{}
	} else if len(kept) > 0 {
		read, err = j.tail.Reader(outputs, j.framed)
		if err != nil {
			return nil, err
		}
	}
	numbers := make([]float64, tails.Columns)
	size := 0
	for _, k := range kept {
		for column := range numbers {
			numbers[column] = tails.At(k.row, column)
			if !tensor.Finite(numbers[column]) {
				return nil, task.ErrNotFinite
			}
		}
		k.Label = task.NewLabel(j.labels, k.Index, float64(k.Score))
		keep, err := read(&k.Detection, numbers)
		if err != nil || j.ctx.Err() != nil {
			return nil, cmp.Or(err, context.Cause(j.ctx))
		}
		size += sizeOf(k.Detection)
		if size > MaxAnswerBytes {
			j.more = true
			break
		}
		if keep {
			found = append(found, k.Detection)
		}
	}
	return found, nil
}

// sizeOf is about what a detection's mask and key points add to an answer.
func sizeOf(d task.Detection) int {
	const bytesPerKeypoint = 64
	size := bytesPerKeypoint * len(d.Keypoints)
	if d.Mask != nil {
		size += len(d.Mask.Counts)
	}
	return size
}

// Best answers a request with those that score enough, for a head whose findings need no suppression.
func Best(found []task.Detection, request task.Request, settings *manifest.Detect, size image.Point) task.Answer {
	minScore := float32(*cmp.Or(request.MinScore, &settings.MinScore))
	slices.SortStableFunc(found, func(a, b task.Detection) int { return cmp.Compare(b.Score, a.Score) })
	answer := task.Answer{Width: size.X, Height: size.Y, Detections: []task.Detection{}}
	room := MaxAnswerBytes
	for _, d := range found {
		if d.Score < minScore {
			break
		}
		room -= sizeOf(d)
		if len(answer.Detections) == cmp.Or(request.TopK, settings.TopK) || room < 0 {
			answer.Truncated.Detections = true
			break
		}
		answer.Detections = append(answer.Detections, d)
	}
	return answer
}

// above gives each candidate its best class, and returns those that are wanted and score enough, best first.
func (j *job) above(c candidates) ([]candidate, error) {
	var found []candidate
	for row := range c.count {
		class, score := j.classOf(c, row)
		if float32(score) < float32(j.minScore) || class < 0 || class == j.background {
			continue
		}
		numbers := c.box(row)
		next := j.place(numbers, c, row)
		box := next.Box
		if !tensor.Finite(score + float64(box.Left+box.Top+box.Right+box.Bottom)) {
			return nil, task.ErrNotFinite
		}
		if j.labels != nil && class >= len(j.labels) && !j.numbersTheRest {
			return nil, fmt.Errorf("the model found class %d, but %s.labels ends at class %d: correct the labels", class, j.settings.Table, len(j.labels)-1)
		}
		if j.unitsUnseen && !numbers.isPadding() && numbers.reach() < fractionReach {
			return nil, fmt.Errorf(`the model's boxes are too small to be in pixels: set %s.box_units = "fraction"`, j.settings.Table)
		}
		if j.wanted.Has(class) {
			next.Label = task.Label{Index: class, Score: float32(score)}
			found = append(found, next)
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.Score, a.Score) })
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
func (j *job) place(numbers boxNumbers, c candidates, row int) candidate {
	corners := numbers.corners(j.settings.Boxes)
	if j.settings.BoxUnits == manifest.UnitsFraction {
		width, height := float64(j.framed.Rect.Dx()), float64(j.framed.Rect.Dy())
		corners = boxNumbers{corners[0] * width, corners[1] * height, corners[2] * width, corners[3] * height}
	}
	placed := candidate{row: row}
	if j.rotated {
		placed.Polygon = rotate(corners, c.tails.At(row, 0), j.framed)
		placed.Box = placed.Polygon.Bounds()
		return placed
	}
	left, top := j.framed.ToImage(corners[0], corners[1])
	right, bottom := j.framed.ToImage(corners[2], corners[3])
	placed.Box = task.Box{Left: float32(left), Top: float32(top), Right: float32(right), Bottom: float32(bottom)}
	return placed
}
