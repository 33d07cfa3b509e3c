package task

import (
	"fmt"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
)

// candidates is a model's output in the terms that all heads share.
type candidates struct {
	boxes      grid
	scores     grid // one column for each class, or just one beside classes
	objectness grid // if it has a column
	classes    grid // likewise
}

// head finds the candidates in a model's outputs. It gives no boxes' columns if they are not there.
type head struct {
	kind  string
	split func(outputs []engine.Tensor) candidates
}

// findHead tells the head from the shapes of a trial's outputs, for an input of this size.
func findHead(kind string, outputs []engine.Tensor, names []engine.Port, labels, width, height int) (head, error) {
	if kind == manifest.Auto || kind == manifest.HeadScoresBoxes {
		if h, ok := findScoresBoxes(outputs, names); ok {
			return h, nil
		}
	}
	g := gridOf(outputs[0])
	masks := 0 // a segmenting YOLO ends each row with a weight for each mask in its second output
	if len(outputs) == 2 && len(outputs[1].Shape) == 4 {
		masks = outputs[1].Shape[1]
	}
	perCell := func(n, anchors int) bool { return n%anchors == 0 && isCellCount(n/anchors, width, height) }
	across := g.rows > 4 && !perCell(g.rows, 1) && !perCell(g.rows, 3) &&
		(perCell(g.columns, 1) || perCell(g.columns, 3) || g.columns > max(g.rows, 6+masks) && g.columns-masks-4 != labels)
	if across = across && kind != manifest.HeadEndToEnd; across {
		g = g.transposed()
	}
	columns := g.columns - masks
	if kind == manifest.Auto {
		switch {
		case perCell(g.rows, 3):
			kind = manifest.HeadYOLOv5
		case across:
			kind = manifest.HeadYOLOv8
		case columns == 6 && !perCell(g.rows, 1):
			kind = manifest.HeadEndToEnd
		case labels > 0 && columns == labels+4:
			kind = manifest.HeadYOLOv8
		case !perCell(g.rows, 1) && (labels == 0 && g.rows > 1000 || columns == labels+5):
			kind = manifest.HeadYOLOv5
		}
	}
	if kind == manifest.HeadYOLOv8 && columns > 4 || kind == manifest.HeadYOLOv5 && columns > 5 || kind == manifest.HeadEndToEnd && columns == 6 {
		return head{kind, func(outputs []engine.Tensor) candidates {
			return splitYOLO(kind, gridOf(outputs[0]), across, masks, columns)
		}}, nil
	}
	return head{}, fmt.Errorf("its outputs have the shapes %v, which do not fit head = %q: set detect.head to "+
		"yolov5 for [1 N 5+classes], yolov8 for [1 4+classes N], end-to-end for [1 N 6], or scores-boxes for [1 N classes] with [1 N 4]",
		shapesOf(outputs), kind)
}

func shapesOf(tensors []engine.Tensor) (shapes [][]int) {
	for _, t := range tensors {
		shapes = append(shapes, t.Shape)
	}
	return shapes
}

// isCellCount reports whether n is the number of cells in the grids that some YOLO lays over its input.
func isCellCount(n, width, height int) bool {
	return slices.ContainsFunc([][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}, func(strides []int) bool {
		cells := 0
		for _, stride := range strides {
			cells += ((width-1)/stride + 1) * ((height-1)/stride + 1)
		}
		return n == cells
	})
}

func splitYOLO(kind string, g grid, across bool, masks, columns int) candidates {
	if across {
		g = g.transposed()
	}
	c := candidates{boxes: g.part(0, 4)}
	switch {
	case g.columns != columns+masks:
		return candidates{}
	case kind == manifest.HeadYOLOv5:
		c.objectness, c.scores = g.part(4, 1), g.part(5, columns-5)
	case kind == manifest.HeadYOLOv8:
		c.scores = g.part(4, columns-4)
	default:
		c.scores, c.classes = g.part(4, 1), g.part(5, 1)
	}
	return c
}

// findScoresBoxes looks for boxes, scores for as many, and perhaps their classes.
// Of two outputs that could each be the boxes it takes the one so named, or else the later.
func findScoresBoxes(outputs []engine.Tensor, names []engine.Port) (head, bool) {
	boxes := -1
	for i, t := range outputs {
		if gridOf(t).columns == 4 && (boxes < 0 || !strings.Contains(strings.ToLower(names[boxes].Name), "box")) {
			boxes = i
		}
	}
	if boxes < 0 {
		return head{}, false
	}
	rows, scores, classes := gridOf(outputs[boxes]).rows, -1, -1
	for i, t := range slices.Backward(outputs) {
		switch {
		case i == boxes || !hasRows(t, rows):
		case isFloat(t.Type):
			scores = i
		case isInteger(t.Type):
			classes = i
		}
	}
	return head{manifest.HeadScoresBoxes, func(outputs []engine.Tensor) candidates {
		c := candidates{boxes: gridOf(outputs[boxes])}
		if !hasRows(outputs[scores], c.boxes.rows) || classes >= 0 && !hasRows(outputs[classes], c.boxes.rows) {
			return candidates{}
		}
		if c.scores = cut(outputs[scores], c.boxes.rows); classes >= 0 {
			c.classes = cut(outputs[classes], c.boxes.rows).part(0, 1)
		}
		return c
	}}, scores >= 0
}

// hasRows accepts [rows] and [rows n], with or without a batch of one.
func hasRows(t engine.Tensor, rows int) bool {
	starts := func(shape []int) bool {
		return len(shape) > 0 && len(shape) <= 2 && shape[0] == rows && !slices.Contains(shape[1:], 0)
	}
	return starts(t.Shape) || len(t.Shape) > 0 && t.Shape[0] == 1 && starts(t.Shape[1:])
}
