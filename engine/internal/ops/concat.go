package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Concat joins its inputs along one axis.
type Concat struct{ Axis int }

func concat(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	first := n.Inputs[0]
	axis, err := axisOf(graph.Attr(n, "axis", 0), len(first.Shape))
	if err != nil {
		return fail(err)
	}
	shape := slices.Clone(first.Shape)
	for _, v := range n.Inputs[1:] {
		if v == nil {
			return failf("one of its inputs has no name")
		}
		if v.Type != first.Type || len(v.Shape) != len(shape) ||
			!v.Shape[:axis].Equal(shape[:axis]) || !v.Shape[axis+1:].Equal(shape[axis+1:]) {
			return failf("it cannot join %s%v to %s%v on axis %d", v.Type, v.Shape, first.Type, first.Shape, axis)
		}
		shape[axis] += v.Shape[axis]
	}
	return Concat{axis}, tensor.Tensor{Type: first.Type, Shape: shape}, nil
}

// Run implements graph.Kernel.
func (c Concat) Run(in, out []tensor.Tensor) {
	rest, runs := out[0].Data, out[0].Shape[:c.Axis].Count()
	for run := range runs {
		for _, x := range in {
			size := len(x.Data) / runs
			rest = rest[copy(rest, x.Data[run*size:][:size]):]
		}
	}
}
