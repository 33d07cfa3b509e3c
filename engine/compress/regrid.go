package compress

import (
	"image"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// An exporter writes the size of the image into a detector's graph: into the shapes that its head is given, and into
// tables of where each cell lies. regrid writes another size there. It goes by the sizes alone, so the result must be measured.

// level is one of a network's feature maps, at the two sizes of the image.
type level struct{ from, to image.Point }

func cellsOf(size image.Point) int { return size.X * size.Y }

// cellAxes are the axes of a shape that run over cells: the rows and columns of one level, or all the cells of one or more.
type cellAxes struct {
	first, count int
	levels       []level
}

// levelsOf lists the strides that divide both sizes, the finest first.
func levelsOf(from, to image.Point) (levels []level) {
	for stride := 1; from.X%stride == 0 && from.Y%stride == 0 && to.X%stride == 0 && to.Y%stride == 0; stride *= 2 {
		levels = append(levels, level{from.Div(stride), to.Div(stride)})
	}
	return levels
}

// findRowsAndColumns takes the last that fit, since a number of channels may be that of a side.
func findRowsAndColumns(shape []int, levels []level) (cellAxes, bool) {
	for axis := len(shape) - 2; axis >= 0; axis-- {
		for i, l := range levels {
			if shape[axis] == l.from.Y && shape[axis+1] == l.from.X {
				return cellAxes{axis, 2, levels[i : i+1]}, true
			}
		}
	}
	return cellAxes{}, false
}

func findCellAxes(shape []int, levels []level) (cellAxes, bool) {
	if axes, found := findRowsAndColumns(shape, levels); found {
		return axes, true
	}
	for axis, size := range slices.Backward(shape) {
		for first := range levels {
			cells := 0
			for last := first; last < len(levels); last++ {
				cells += cellsOf(levels[last].from)
				if cells == size {
					return cellAxes{axis, 1, levels[first : last+1]}, true
				}
			}
		}
	}
	return cellAxes{}, false
}

// resized returns the shape at the new size.
func (a cellAxes) resized(shape []int) []int {
	shape = slices.Clone(shape)
	if a.count == 2 {
		shape[a.first] = a.levels[0].to.Y
		shape[a.first+1] = a.levels[0].to.X
		return shape
	}
	shape[a.first] = 0
	for _, l := range a.levels {
		shape[a.first] += cellsOf(l.to)
	}
	return shape
}

// regrid takes the shapes of the input at the given index, which has the image's sides wherever they differ.
func regrid(g *graph.Graph, input int, from, to []int) error {
	rows := 2
	if from[1] != to[1] || from[3] <= 4 { // the channels come last
		rows = 1
	}
	levels := levelsOf(image.Pt(from[rows+1], from[rows]), image.Pt(to[rows+1], to[rows]))
	var reshaped []value
	for _, n := range g.Nodes {
		if n.Op == "Reshape" {
			reshaped = append(reshaped, n.Inputs[0])
		}
	}
	shapes, err := shapesOf(g, reshaped, input, from)
	if err != nil || len(shapes) != len(reshaped) {
		return err
	}
	for _, n := range g.Nodes {
		switch n.Op {
		case "Reshape":
			if axes, hasCells := findCellAxes(shapes[0], levels); hasCells {
				regridSizes(n, 1, axes.levels)
			}
			shapes = shapes[1:]
		case "Resize":
			regridSizes(n, 3, levels)
		case "Add", "Sub", "Mul", "Div":
			for i, v := range n.Inputs {
				n.Inputs[i] = regridTable(v, levels)
			}
		}
	}
	return nil
}

// regridSizes rewrites the input of a node that lists its output's sizes.
func regridSizes(n *graph.Node, input int, levels []level) {
	v := n.Input(input)
	if v == nil || !v.IsConstant() || v.Type != tensor.Int64 {
		return
	}
	var sizes []int
	for _, size := range v.Int64s() {
		sizes = append(sizes, int(size))
	}
	find := findCellAxes
	if slices.Contains(sizes[min(1, len(sizes)):], -1) { // which stands for the cells, unless their rows and columns are there
		find = findRowsAndColumns
	}
	if axes, found := find(sizes, levels); found {
		n.Inputs[input] = integers(v.Name, axes.resized(sizes)...)
	}
}

// regridTable makes a table anew if, on each level, its numbers change evenly along the rows and the columns, as places and strides do.
// It returns any other value as it is.
func regridTable(v value, levels []level) value {
	if !isFloats(v) || len(v.Shape) < 2 {
		return v
	}
	axes, found := findCellAxes(v.Shape, levels)
	if !found || axes.count == 1 && len(axes.levels) == 1 && len(v.Shape) > 2 && v.Shape[len(v.Shape)-1] == 1 { // one number for each channel
		return v
	}
	shape := tensor.Shape(axes.resized(v.Shape))
	before, after := v.Shape[:axes.first].Count(), v.Shape[axes.first+axes.count:].Count()
	old := v.Floats()
	numbers := make([]float32, 0, shape.Count())
	for range before {
		for _, l := range axes.levels {
			made, isEven := extendEvenly(old[:cellsOf(l.from)*after], l, after)
			if !isEven {
				return v
			}
			numbers = append(numbers, made...)
			old = old[cellsOf(l.from)*after:]
		}
	}
	return floats(v.Name, shape, numbers...)
}

// extendEvenly takes a level's cells in reading order, each with so many numbers.
func extendEvenly(old []float32, l level, each int) (made []float32, isEven bool) {
	if min(l.from.X, l.from.Y) < 2 {
		return nil, false
	}
	at := func(cell image.Point, i int) float32 {
		across, down := old[each+i]-old[i], old[l.from.X*each+i]-old[i]
		return old[i] + float32(cell.X)*across + float32(cell.Y)*down
	}
	for i, number := range old {
		cell := image.Pt(i/each%l.from.X, i/each/l.from.X)
		if !(math.Abs(float64(at(cell, i%each)-number)) <= 1e-4*max(math.Abs(float64(number)), 1)) {
			return nil, false
		}
	}
	for i := range cellsOf(l.to) * each {
		made = append(made, at(image.Pt(i/each%l.to.X, i/each/l.to.X), i%each))
	}
	return made, true
}
