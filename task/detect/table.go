package detect

import (
	"image"
	"math"
	"slices"

	"edged/engine"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// table is an output that has a row for each candidate: four numbers of a box, and then the rest. Most heads have one.
type table struct {
	output  int
	across  bool // its rows are stored as columns
	columns int  // without the tail; zero if the model has no such output
	tail    int  // the numbers that end each row: see Tail
	anchors int  // rows for each cell of a YOLO's grids, or zero if the rows are not per cell
}

// findTable takes the first output of two axes, and turns it so that its rows are the candidates.
func findTable(e *vision.Evidence, labels, tail int, mayBeAcross bool) table {
	outputs, frame := e.Outputs(), e.Trials[0].Frame
	at := slices.IndexFunc(outputs, func(t engine.Tensor) bool { return tensor.GridOf(t).Columns > 0 })
	if at < 0 {
		return table{}
	}
	t := table{output: at, tail: tail}
	g := tensor.GridOf(outputs[at])
	rowsPerCell, columnsPerCell := anchorsOf(g.Rows, frame) > 0, anchorsOf(g.Columns, frame) > 0
	switch {
	case !mayBeAcross || g.Rows <= 4:
	case rowsPerCell && columnsPerCell:
		t.across = g.Columns >= g.Rows || e.UltralyticsTask() != ""
	case rowsPerCell || columnsPerCell:
		t.across = columnsPerCell
	default:
		t.across = g.Columns > max(g.Rows, 6+t.tail) && g.Columns-t.tail-4 != labels
	}
	g = t.in(outputs)
	t.columns = max(g.Columns-t.tail, 0)
	t.anchors = anchorsOf(g.Rows, frame)
	return t
}

func (t table) in(outputs []engine.Tensor) tensor.Grid {
	g := tensor.GridOf(outputs[t.output])
	if t.across {
		return g.Transposed()
	}
	return g
}

// layout leaves it to fill to say what follows the box in each row.
func (t table) layout(fill func(c *candidates, g tensor.Grid)) layout {
	split := func(outputs []engine.Tensor, _ image.Point) (candidates, bool) {
		g := t.in(outputs)
		if g.Columns != t.columns+t.tail {
			return candidates{}, false
		}
		c := candidatesIn(g)
		c.tails = g.Part(t.columns, t.tail)
		fill(&c, g)
		return c, true
	}
	return layout{split: split, scoresOutput: noOutput, objectnessOutput: noOutput}
}

// anchorsOf returns 1 or 3 if there are that many rows for each cell of some YOLO's grids, and otherwise 0.
func anchorsOf(rows int, frame image.Point) int {
	switch {
	case rows%3 == 0 && stridesOf(rows/3, frame) != nil:
		return 3
	case stridesOf(rows, frame) != nil:
		return 1
	}
	return 0
}

// stridesOf finds the grids that lay this many cells over a frame.
func stridesOf(cells int, frame image.Point) []int {
	for _, strides := range [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}} {
		count := 0
		for _, stride := range strides {
			size := gridSize(frame, stride)
			count += size.X * size.Y
		}
		if count == cells {
			return strides
		}
	}
	return nil
}

func gridSize(frame image.Point, stride int) image.Point {
	return image.Pt((frame.X-1)/stride+1, (frame.Y-1)/stride+1)
}

// everyIn reports whether one column of the table holds in every trial.
func (s *survey) everyIn(column int, holds func(float64) bool) bool {
	return !slices.ContainsFunc(s.Trials, func(t vision.Trial) bool {
		g := s.table.in(t.Outputs)
		return g.Columns <= column || !g.Part(column, 1).All(holds)
	})
}

func isWhole(v float64) bool { return v == math.Trunc(v) }

// fifthColumn is what follows the box in a table's rows.
type fifthColumn int

const (
	fifthUnknown    fifthColumn = iota
	fifthClass                  // the first class's score
	fifthObjectness             // whether anything is there
	fifthOnes                   // an objectness that is always 1, as YOLOv6 writes
)

// fifthColumn goes by how the two kinds are trained. Beside an objectness, the class scores only say which class it would be:
// they stay high where nothing is, and both are high at an object. Without one, a row has one high score at most.
func (s *survey) fifthColumn() fifthColumn {
	if s.table.columns < 6 {
		return fifthUnknown
	}
	var rows, ones, idle, both, single int
	for _, t := range s.Trials {
		g := s.table.in(t.Outputs)
		if g.Columns != s.table.columns+s.table.tail {
			continue
		}
		classes := g.Part(5, s.table.columns-5)
		rows += g.Rows
		for row := range g.Rows {
			fifth := g.At(row, 4)
			_, best := classes.Best(row, noBackground)
			if fifth == 1 {
				ones++
			}
			if best > 0.03 && fifth < best/10 {
				idle++
			}
			if fifth > 0.5 && best > 0.5 {
				both++
			} else if fifth > 0.5 || best > 0.5 {
				single++
			}
		}
	}
	switch {
	case rows > 0 && ones == rows:
		return fifthOnes
	case s.table.anchors > 0 && 2*idle > rows, both > 0 && both >= single:
		return fifthObjectness
	case 2*idle > rows: // a few hundred queries can all be unsure of something
		return fifthUnknown
	case single > 4*both:
		return fifthClass
	}
	return fifthUnknown
}
