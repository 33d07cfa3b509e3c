package ops

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	define("MatMul", 2, 2, func(c *call) value { return c.matMul(c.Inputs[0], c.Inputs[1]) })
	define("Gemm", 2, 3, func(c *call) value {
		operand := func(x value, transposed string) value {
			order := span(0, len(x.Shape))
			if c.flag(transposed) && len(order) >= 2 {
				slices.Reverse(order[len(order)-2:])
			}
			return c.transpose(x, order...)
		}
		c.needRank(c.Inputs[1], 2, 2)
		y := c.matMul(operand(c.Inputs[0], "transA"), operand(c.Inputs[1], "transB"))
		return c.scaleAndAdd(y, c.Input(2))
	})
}

// scaleAndAdd gives Gemm's alpha*product + beta*addend. Integers are scaled in float64 if either factor is a fraction.
func (c *call) scaleAndAdd(product, addend value) value {
	alpha, beta := float64(c.floatAttr("alpha", 1)), float64(c.floatAttr("beta", 1))
	working := product.Type
	if !working.IsFloat() && (alpha != math.Trunc(alpha) || addend != nil && beta != math.Trunc(beta)) {
		working = tensor.Float64
	}
	factor := func(number float64) value {
		if working.IsFloat() {
			return c.scalar(working, number)
		}
		return c.cast(c.scalar(tensor.Int64, number), working) // a negative one wraps round alike on every processor
	}
	y := c.binary(Mul, c.cast(product, working), factor(alpha))
	if addend != nil && beta != 0 {
		c.need(c.broadcast(y.Shape, addend.Shape).Equal(y.Shape), "it cannot add %v to %v", addend.Shape, y.Shape)
		y = c.binary(Add, y, c.binary(Mul, c.cast(addend, working), factor(beta)))
	}
	return c.cast(y, product.Type)
}

// MatMul multiplies [..., M, K] by [..., K, N]. The leading axes broadcast.
type MatMul struct{}

func (c *call) matMul(a, b value) value { return c.product(MatMul{}, a.Type, a, b) }

// product follows NumPy: a vector is a matrix whose added axis is dropped again.
func (c *call) product(kernel graph.Kernel, t tensor.Type, a, b value) value {
	c.need(len(a.Shape) > 0 && len(b.Shape) > 0 && a.Type == b.Type, "it cannot multiply %s%v by %s%v", a.Type, a.Shape, b.Type, b.Shape)
	var kept shape
	if len(a.Shape) == 1 {
		a = c.reshape(a, shape{1, a.Shape[0]})
	} else {
		kept = append(kept, a.Shape[len(a.Shape)-2])
	}
	if len(b.Shape) == 1 {
		b = c.reshape(b, shape{b.Shape[0], 1})
	} else {
		kept = append(kept, b.Shape[len(b.Shape)-1])
	}
	batchA, m, k := a.Shape.Matrices()
	batchB, depth, n := b.Shape.Matrices()
	c.need(k == depth, "it cannot multiply %v by %v", a.Shape, b.Shape)
	batch := c.broadcast(batchA, batchB)
	return c.reshape(c.emit(kernel, t, slices.Concat(batch, shape{m, n}), a, b), slices.Concat(batch, kept))
}

// Run implements graph.Kernel.
func (MatMul) Run(in, out []tensor.Tensor) {
	byType(in[0].Type, multiply[float32], multiply[float64], multiply[int64], multiply[uint64])(in[0], in[1], out[0])
}

func multiply[T wide](left, right, out tensor.Tensor) {
	batchA, _, k := left.Shape.Matrices()
	batchB, _, _ := right.Shape.Matrices()
	batch, m, n := out.Shape.Matrices()
	a, b := widened[T](left), widened[T](right)
	fill(out, func(y []T) {
		clear(y)
		each(batch, broadcastStrides(batchA, len(batch)), broadcastStrides(batchB, len(batch)), func(i, ia, ib int) {
			split(m, func(first, end int) {
				partial := make([]T, n)
				for row := first; row < end; row++ {
					addRow(y[(i*m+row)*n:][:n], partial, a[(ia*m+row)*k:][:k], b[ib*k*n:])
				}
			})
		})
	})
}

// addRow adds factors·matrix to sums, a block of terms at a time.
func addRow[T wide](sums, partial, factors, matrix []T) {
	for block := range slices.Chunk(factors, sumBlock) {
		clear(partial)
		for _, factor := range block {
			for column, v := range matrix[:len(partial)] {
				partial[column] += factor * v
			}
			matrix = matrix[len(partial):]
		}
		for column, v := range partial {
			sums[column] += v
		}
	}
}
