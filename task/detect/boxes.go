package detect

import (
	"errors"
	"fmt"
	"image"
	"math"

	"edged/release/manifest"
	"edged/task/internal/tensor"
)

const (
	// fractionReach is beyond any box in fractions of the input, even one that overhangs it, and below any useful box in pixels.
	fractionReach = 4
	// manyBoxes are enough to be judged as a whole: some of so many lie far from the top left corner.
	manyBoxes = 64
)

// boxNumbers is a box as a model gives it.
type boxNumbers [4]float64

// corners returns left, top, right and bottom.
func (b boxNumbers) corners(form string) boxNumbers {
	switch form {
	case manifest.BoxesCentre:
		return boxNumbers{b[0] - b[2]/2, b[1] - b[3]/2, b[0] + b[2]/2, b[1] + b[3]/2}
	case manifest.BoxesCornersYX:
		return boxNumbers{b[1], b[0], b[3], b[2]}
	}
	return b
}

// isPadding reports a row that only fills an output of fixed size.
func (b boxNumbers) isPadding() bool {
	return b == boxNumbers{} || b == boxNumbers{-1, -1, -1, -1}
}

func (b boxNumbers) reach() float64 {
	return max(math.Abs(b[0]), math.Abs(b[1]), math.Abs(b[2]), math.Abs(b[3]))
}

// boxSet is the distinct boxes of some trials.
type boxSet map[boxNumbers]struct{}

func boxesOf(trials ...candidates) boxSet {
	boxes := boxSet{}
	for _, c := range trials {
		for row := range c.count {
			box := c.box(row)
			if !box.isPadding() && tensor.Finite(box.reach()) {
				boxes[box] = struct{}{}
			}
		}
	}
	return boxes
}

// share is the part of the boxes for which a test holds, and 0 if there are none.
func (s boxSet) share(holds func(boxNumbers) bool) float64 {
	count := 0
	for box := range s {
		if holds(box) {
			count++
		}
	}
	return float64(count) / float64(max(len(s), 1))
}

// within reports that the boxes' numbers stay below a bound, but for a stray one in a hundred.
func (s boxSet) within(bound float64) bool {
	return s.share(func(b boxNumbers) bool { return b.reach() < bound }) > 0.99
}

// huddle reports that, read as pixels, the boxes all lie in the frame's top left corner.
func (s boxSet) huddle(frame image.Point) bool {
	return s.within(max(fractionReach, float64(max(frame.X, frame.Y))/8))
}

// areOffsets reports that the boxes of a head with a row for each cell are measured from their cells. Such
// numbers are small, as fractions are. But fractions follow the cells from the top of the frame to its bottom.
func areOffsets(c candidates, frame image.Point) bool {
	if !boxesOf(c).huddle(frame) {
		return false
	}
	// In any order of grids and anchors, so many rows at each end lie along the top and the bottom.
	edge := min(gridSize(frame, 64).X, c.count)
	var top, bottom float64
	for row := range edge {
		top += c.box(row)[1] / float64(edge)
		bottom += c.box(c.count - 1 - row)[1] / float64(edge)
	}
	descends := top > -0.1 && top < 0.4 && bottom > top+0.2 && bottom < 1.1
	inside := boxesOf(c).share(func(b boxNumbers) bool { return b.isInside(manifest.BoxesCentre, 1, 1) })
	return !descends || inside < 0.95
}

// isInside reports whether a box of this form has a size, and its middle in or near a frame.
func (b boxNumbers) isInside(form string, width, height float64) bool {
	c := b.corners(form)
	x, y := (c[0]+c[2])/2/width, (c[1]+c[3])/2/height
	return c[2] >= c[0] && c[3] >= c[1] && min(x, y) > -0.1 && max(x, y) < 1.1
}

// settleBoxes finds the boxes' form and units, and refuses boxes that no reading makes sense of.
func (d *detector) settleBoxes(s *survey, h head, trials []candidates) error {
	boxes := boxesOf(trials...)
	frame := s.Trials[0].Frame
	if d.settings.Boxes == manifest.Auto {
		d.settings.Boxes = s.findBoxForm(h, boxes, trials[0])
	}
	if d.settings.BoxUnits == manifest.Auto {
		d.settings.BoxUnits = s.findBoxUnits(h, boxes)
		d.unitsUnseen = len(boxes) == 0 && d.settings.BoxUnits == manifest.UnitsPixels && s.UltralyticsTask() == ""
	}
	if len(boxes) == 0 {
		return nil
	}

	perCell := d.layout.scoresOutput == noOutput && s.table.anchors > 0 && !h.distinct
	if perCell && h.name != manifest.HeadYOLOX && areOffsets(trials[0], frame) {
		if s.settings.Table == manifest.TaskDetect && recogniseYOLOX(s) != "" {
			return fmt.Errorf(`its boxes are offsets from the cells of a grid, which a %s head does not decode: set detect.head = "yolox"`, h.name)
		}
		if len(boxes) >= manyBoxes {
			return errUndecoded
		}
	}
	return d.vetBoxes(boxes, frame)
}

var errUndecoded = errors.New(`its boxes do not lie over the image, so they are offsets from anchors or cells that only the model's own code knows: ` +
	`export it with its boxes decoded, or set task = "tensor"`)

// vetBoxes refuses a reading under which the trials' boxes are not boxes, and names a better one if there is any.
func (d *detector) vetBoxes(boxes boxSet, frame image.Point) error {
	fits := func(form, units string) bool {
		width, height := 1.0, 1.0
		if units == manifest.UnitsPixels {
			if boxes.within(fractionReach) || len(boxes) >= manyBoxes && boxes.huddle(frame) {
				return false
			}
			width, height = float64(frame.X), float64(frame.Y)
		}
		return boxes.share(func(b boxNumbers) bool { return b.isInside(form, width, height) }) >= 0.5
	}
	if fits(d.settings.Boxes, d.settings.BoxUnits) {
		return nil
	}
	for _, form := range []string{d.settings.Boxes, manifest.BoxesCorners, manifest.BoxesCentre} {
		for _, units := range []string{d.settings.BoxUnits, manifest.UnitsFraction, manifest.UnitsPixels} {
			if fits(form, units) {
				return fmt.Errorf("its boxes make no sense as %s in %s: set %[3]s.boxes = %[4]q and %[3]s.box_units = %[5]q",
					d.settings.Boxes, d.settings.BoxUnits, d.settings.Table, form, units)
			}
		}
	}
	return errUndecoded
}

func (s *survey) findBoxForm(h head, boxes boxSet, first candidates) string {
	const key = "boxes"
	inverted := boxes.share(func(b boxNumbers) bool { return b[2] < b[0] || b[3] < b[1] })
	switch {
	case h.boxes != "":
		return s.Find(key, h.boxes, "the %s head gives them so", h.name)
	case s.rotated:
		return s.Find(key, manifest.BoxesCentre, "a rotated box turns about its centre")
	case recogniseTensorFlow(s) != "":
		return s.Find(key, manifest.BoxesCornersYX, "%s", recogniseTensorFlow(s))
	case recogniseRTDETR(s) != "":
		return s.Find(key, manifest.BoxesCentre, "%s", recogniseRTDETR(s))
	case s.UltralyticsTask() != "" && h.name == manifest.HeadEndToEnd:
		return s.Find(key, manifest.BoxesCorners, "Ultralytics exports them so")
	case inverted > 0.25:
		return s.Find(key, manifest.BoxesCentre, "as corners, %.0f%% of its boxes on %s would be inside out", 100*inverted, s.Photographs())
	case s.channelsLast && h.name == manifest.HeadScoresBoxes && first.classes.Columns > 0:
		return s.Doubt(key, []string{manifest.BoxesCorners, manifest.BoxesCornersYX},
			"it takes channels last, as models from TensorFlow do, and their boxes often start with the top")
	case len(boxes) == 0:
		return s.Find(key, manifest.BoxesCorners, "suppression in a graph works on corners")
	}
	return s.Find(key, manifest.BoxesCorners, "on %s, each box ends below and to the right of its start", s.Photographs())
}

func (s *survey) findBoxUnits(h head, boxes boxSet) string {
	const key = "box_units"
	switch {
	case boxes.within(fractionReach):
		return s.Find(key, manifest.UnitsFraction, "on %s, its boxes are too small to be in pixels", s.Photographs())
	case len(boxes) > 0:
		return s.Find(key, manifest.UnitsPixels, "on %s, its boxes are too large to be fractions", s.Photographs())
	case h.name == manifest.HeadRTDETR || recogniseTensorFlow(s) != "":
		return s.Find(key, manifest.UnitsFraction, "its family gives them so")
	case s.UltralyticsTask() != "":
		return s.Find(key, manifest.UnitsPixels, "Ultralytics exports them so")
	}
	return s.Doubt(key, []string{manifest.UnitsPixels, manifest.UnitsFraction},
		"it finds no box in %s, so their units are unknown ('edgectl new --samples DIR' tries photographs of your own)", s.Photographs())
}
