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
	define("ReduceL2", 1, 2, func(c *call) value {
		x := c.Inputs[0]
		return c.apply(c.reduceAsTold(c.binary(Mul, x, x), Reduce{Op: Add}), Activation{Kind: Sqrt})
	}, 1)
	unary("GlobalAveragePool", func(c *call, x value) value { return c.mean(x, span(2, len(x.Shape))) })
	unary("GlobalMaxPool", func(c *call, x value) value { return c.reduce(x, Reduce{Op: Max, Axes: span(2, len(x.Shape))}) })
}

// Reduce combines the elements along Axes, which are in rising order and keep a size of one.
type Reduce struct {
	Op   Operation // Add, Mul, Max or Min
	Mean bool      // divide the sum by the count
	Axes []int
}

func (c *call) reduce(x value, r Reduce) value {
	c.support(x.Type != tensor.Uint64, "on uint64 tensors")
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
	if in[0].Type.IsFloat() {
		reduce(r, in[0], out[0], math.Inf(-1), math.Inf(1))
		return
	}
	lowest, highest := in[0].Type.Range()
	reduce(r, in[0], out[0], lowest, highest)
}

func reduce[T wide](r Reduce, in, out tensor.Tensor, lowest, highest T) {
	x, f, strides := widened[T](in), operation[T](r.Op), broadcastStrides(out.Shape, len(out.Shape))
	neutral := map[Operation]T{Mul: 1, Max: lowest, Min: highest}[r.Op]
	fill(out, func(y []T) {
		for i := range y {
			y[i] = neutral
		}
		each(in.Shape, strides, strides, func(i, to, _ int) { y[to] = f(y[to], x[i]) })
		if r.Mean {
			divide := operation[T](Div)
			for i := range y {
				y[i] = divide(y[i], T(len(x)/len(y)))
			}
		}
	})
}
