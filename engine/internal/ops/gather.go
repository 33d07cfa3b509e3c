package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Gather picks positions along one axis.
type Gather struct {
	Axis    int
	Indices []int
}

func gather(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0]
	axis, err := axisOf(graph.Attr(n, "axis", 0), len(x.Shape))
	if err != nil {
		return fail(err)
	}
	indices, err := intList(n, "indices", 1)
	if err != nil {
		return fail(err)
	}
	size := x.Shape[axis]
	for i, index := range indices {
		if index < -size || index >= size {
			return failf("index %d is outside axis %d of %v", index, axis, x.Shape)
		}
		indices[i] = (index + size) % size
	}
	shape := slices.Concat(x.Shape[:axis], n.Inputs[1].Shape, x.Shape[axis+1:])
	return Gather{axis, indices}, tensor.Tensor{Type: x.Type, Shape: shape}, nil
}

// Run implements graph.Kernel.
func (g Gather) Run(in, out []tensor.Tensor) {
	x, rest := in[0], out[0].Data
	size := x.Shape[g.Axis+1:].Count() * x.Type.Size()
	for outer := range x.Shape[:g.Axis].Count() {
		for _, index := range g.Indices {
			rest = rest[copy(rest, x.Data[(outer*x.Shape[g.Axis]+index)*size:][:size]):]
		}
	}
}
