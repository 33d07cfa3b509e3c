package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Mean averages over Axes, which are in rising order.
type Mean struct{ Axes []int }

func globalAveragePool(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	return mean(n, span(2, len(n.Inputs[0].Shape)), true)
}

func reduceMean(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	axes, err := intList(n, "axes", 1)
	if err != nil {
		return fail(err)
	}
	if len(axes) == 0 && graph.Attr(n, "noop_with_empty_axes", 0) == 0 {
		axes = span(0, len(n.Inputs[0].Shape))
	}
	return mean(n, axes, graph.Attr(n, "keepdims", 1) != 0)
}

func mean(n *graph.Node, axes []int, keepAxes bool) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0]
	if x.Type != tensor.Float32 {
		return fail(needFloat32(n))
	}
	axes, err := axesOf(axes, len(x.Shape))
	if err != nil {
		return fail(err)
	}
	if len(axes) == 0 {
		return identity(n)
	}
	slices.Sort(axes)
	var shape tensor.Shape
	for axis, size := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, size)
		} else if keepAxes {
			shape = append(shape, 1)
		}
	}
	return Mean{axes}, floats(shape), nil
}

// Run implements graph.Kernel.
func (m Mean) Run(in, out []tensor.Tensor) {
	shape, x, y := in[0].Shape, in[0].Floats(), out[0].Floats()
	reduced, count := slices.Clone(shape), 1
	for _, axis := range m.Axes {
		reduced[axis], count = 1, count*shape[axis]
	}
	sums := make([]float64, len(y))
	strides := broadcastStrides(reduced, len(shape))
	each(shape, strides, strides, func(i, to, _ int) { sums[to] += float64(x[i]) })
	for i, sum := range sums {
		y[i] = float32(sum / float64(count))
	}
}
