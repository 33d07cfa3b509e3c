package tensor

import (
	"math"

	"edged/engine"
)

// Grid reads a tensor as rows, such as one for each candidate box or each token.
type Grid struct {
	tensor              engine.Tensor
	Rows, Columns       int
	rowStep, columnStep int
}

// GridOf takes [1 rows columns] or [rows columns]. Anything else has no columns.
func GridOf(t engine.Tensor) Grid {
	shape := t.Shape
	if len(shape) == 3 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) != 2 || !IsFloat(t.Type) {
		return Grid{}
	}
	return Grid{t, shape[0], shape[1], shape[1], 1}
}

// Cut reads any tensor as rows of equal length.
func Cut(t engine.Tensor, rows int) Grid {
	columns := len(t.Data) / t.Type.Size() / max(rows, 1)
	return Grid{t, rows, columns, columns, 1}
}

// Transposed swaps rows and columns.
func (g Grid) Transposed() Grid { return Grid{g.tensor, g.Columns, g.Rows, g.columnStep, g.rowStep} }

// At reads one value.
func (g Grid) At(row, column int) float64 {
	return Element(g.tensor, row*g.rowStep+column*g.columnStep)
}

// Part is count columns, from first on.
func (g Grid) Part(first, count int) Grid {
	g.tensor.Data = g.tensor.Data[min(first*g.columnStep*g.tensor.Type.Size(), len(g.tensor.Data)):]
	g.Columns = count
	return g
}

// Best finds a row's highest value outside the column skip. NaN beats every value.
func (g Grid) Best(row, skip int) (column int, value float64) {
	value = math.Inf(-1)
	for c := range g.Columns {
		if v := g.At(row, c); !(v <= value) && c != skip && !math.IsNaN(value) {
			column, value = c, v
		}
	}
	return column, value
}

// All reports whether every value holds.
func (g Grid) All(holds func(float64) bool) bool {
	for i := range g.Rows * g.Columns {
		if !holds(g.At(i/g.Columns, i%g.Columns)) {
			return false
		}
	}
	return true
}

// Sum adds up a row.
func (g Grid) Sum(row int) float64 {
	sum := 0.0
	for column := range g.Columns {
		sum += g.At(row, column)
	}
	return sum
}

// Floats copies the values, row by row.
func (g Grid) Floats() []float32 {
	values := make([]float32, 0, g.Rows*g.Columns)
	for row := range g.Rows {
		for column := range g.Columns {
			values = append(values, float32(g.At(row, column)))
		}
	}
	return values
}
