package task

import (
	"math"

	"edged/engine"
)

// grid reads a tensor as one row for each candidate box.
type grid struct {
	tensor              engine.Tensor
	rows, columns       int
	rowStep, columnStep int
}

// gridOf takes [1 rows columns] or [rows columns]. Anything else has no columns.
func gridOf(t engine.Tensor) grid {
	shape := t.Shape
	if len(shape) == 3 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) != 2 || !isFloat(t.Type) {
		return grid{}
	}
	return grid{t, shape[0], shape[1], shape[1], 1}
}

// cut reads any tensor as rows of equal length.
func cut(t engine.Tensor, rows int) grid {
	columns := len(t.Data) / t.Type.Size() / max(rows, 1)
	return grid{t, rows, columns, columns, 1}
}

func (g grid) transposed() grid { return grid{g.tensor, g.columns, g.rows, g.columnStep, g.rowStep} }

func (g grid) at(row, column int) float64 {
	return element(g.tensor, row*g.rowStep+column*g.columnStep)
}

// part is count columns, from first on.
func (g grid) part(first, count int) grid {
	g.tensor.Data = g.tensor.Data[min(first*g.columnStep*g.tensor.Type.Size(), len(g.tensor.Data)):]
	g.columns = count
	return g
}

// best finds a row's highest value outside the column skip. NaN beats every value.
func (g grid) best(row, skip int) (column int, value float64) {
	value = math.Inf(-1)
	for c := range g.columns {
		if v := g.at(row, c); !(v <= value) && c != skip && !math.IsNaN(value) {
			column, value = c, v
		}
	}
	return column, value
}

func (g grid) all(holds func(float64) bool) bool {
	for i := range g.rows * g.columns {
		if !holds(g.at(i/g.columns, i%g.columns)) {
			return false
		}
	}
	return true
}

func (g grid) sum(row int) float64 {
	sum := 0.0
	for column := range g.columns {
		sum += g.at(row, column)
	}
	return sum
}
