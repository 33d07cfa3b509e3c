package ops

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	for name, kind := range map[string]Reduce{
		"ReduceSum": {Op: Add}, "ReduceMean": {Op: Add, Mean: true}, "ReduceProd": {Op: Mul}, "ReduceMax": {Op: Max}, "ReduceMin": {Op: Min},
	} {
		define(name, 1, 2, func(c *call) value { return c.reduceAsTold(c.Inputs[0], kind) }, 1)
	}
	define("ReduceL2", 1, 2, reduceL2, 1)
	unary("GlobalAveragePool", func(c *call, x value) value { return c.mean(x, span(2, len(x.Shape))) })
	unary("GlobalMaxPool", func(c *call, x value) value { return c.reduce(x, Reduce{Op: Max, Axes: span(2, len(x.Shape))}) })
}

func reduceL2(c *call) value {
	length := func(x value) value {
		return c.apply(c.reduceAsTold(c.binary(Mul, x, x), Reduce{Op: Add}), Activation{Kind: Sqrt})
	}
	x := c.Inputs[0]
	if x.Type.IsFloat() {
		return length(x)
	}
	c.support(x.Type.Size() < 8, "on %s tensors", x.Type) // float64 could not give their last digits
	return c.saturate(length(c.cast(x, tensor.Float64)), x.Type)
}

// Reduce combines the elements along Axes, which are in rising order and keep a size of one.
type Reduce struct {
	Op   Operation // Add, Mul, Max or Min
	Mean bool      // divide the sum by the count
	Axes []int
}

func (c *call) reduce(x value, r Reduce) value {
	s := slices.Clone(x.Shape)
	for _, axis := range r.Axes {
		s[axis] = 1
	}
	if s.Equal(x.Shape) {
		return x
	}
	r.Axes = slices.Sorted(slices.Values(r.Axes))
	return c.emit(r, x.Type, s, x)
}

func (c *call) mean(x value, axes []int) value {
	return c.reduce(x, Reduce{Op: Add, Mean: true, Axes: axes})
}

func (c *call) reduceAsTold(x value, r Reduce) value {
	given := c.intList("axes", 1)
	if len(given) == 0 && c.flag("noop_with_empty_axes") {
		return x
	}
	r.Axes = c.axesOrAll(given, len(x.Shape))
	return c.keepAxesIfTold(c.reduce(x, r), r.Axes)
}

func (c *call) keepAxesIfTold(y value, axes []int) value {
	var s shape
	for axis, size := range y.Shape {
		if c.intAttr("keepdims", 1) != 0 || !slices.Contains(axes, axis) {
			s = append(s, size)
		}
	}
	return c.reshape(y, s)
}

// Run implements graph.Kernel.
func (r Reduce) Run(in, out []tensor.Tensor) {
	x, y := in[0], out[0]
	switch {
	case x.Type == tensor.Float32 && r.Op == Add:
		reduce[float32](r, x, y, math.Inf(-1), math.Inf(1))
	case x.Type == tensor.Float32:
		reduce[float32](r, x, y, -infinity, infinity)
	case x.Type.IsFloat():
		reduce[float64](r, x, y, math.Inf(-1), math.Inf(1))
	case x.Type == tensor.Uint64 && r.Mean:
		wholeMean[uint64](x, y)
	case x.Type == tensor.Uint64:
		reduce[uint64, uint64](r, x, y, 0, math.MaxUint64)
	case r.Mean:
		wholeMean[int64](x, y)
	default:
		lowest, highest := x.Type.Range()
		reduce[int64](r, x, y, lowest, highest)
	}
}

// reduce reads elements as T and combines them as Total, which is float64 for a sum of float32s.
func reduce[T, Total wide](r Reduce, in, out tensor.Tensor, lowest, highest Total) {
	x, f, strides := widened[T](in), operation[Total](r.Op), broadcastStrides(out.Shape, len(out.Shape))
	neutral := map[Operation]Total{Mul: 1, Max: lowest, Min: highest}[r.Op]
	fill(out, func(y []Total) {
		for i := range y {
			y[i] = neutral
		}
		each(in.Shape, strides, strides, func(i, to, _ int) { y[to] = f(y[to], Total(x[i])) })
		if r.Mean {
			for i := range y {
				y[i] /= Total(len(x) / len(y))
			}
		}
	})
}

// wholeMean rounds towards zero. It sums quotients and remainders apart, since the plain sum may overflow.
func wholeMean[T int64 | uint64](in, out tensor.Tensor) {
	x, strides := widened[T](in), broadcastStrides(out.Shape, len(out.Shape))
	fill(out, func(y []T) {
		clear(y)
		count := T(max(len(x)/len(y), 1))
		remainders := make([]T, len(y))
		each(in.Shape, strides, strides, func(i, to, _ int) {
			y[to] += x[i] / count
			remainders[to] += x[i] % count
		})
		for i, remainder := range remainders {
			y[i] += remainder / count
			switch left := remainder % count; {
			case y[i] > 0 && left < 0:
				y[i]--
			case y[i] < 0 && left > 0:
				y[i]++
			}
		}
	})
}
