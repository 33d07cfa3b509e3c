package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Softmax normalises the middle axis of a tensor seen as [Outer, Length, Inner].
type Softmax struct{ Outer, Length, Inner int }

func softmax(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0]
	// Before opset 13 the operator covered every axis from the given one onwards.
	flattens, defaultAxis := n.Opset < 13, -1
	if flattens {
		defaultAxis = 1
	}
	axis, err := axisOf(graph.Attr(n, "axis", defaultAxis), len(x.Shape))
	if err != nil {
		return fail(err)
	}
	end := axis + 1
	if flattens {
		end = len(x.Shape)
	}
	return Softmax{x.Shape[:axis].Count(), x.Shape[axis:end].Count(), x.Shape[end:].Count()}, x.Tensor, needFloat32(n)
}

// Run implements graph.Kernel.
func (s Softmax) Run(in, out []tensor.Tensor) {
	x, y := in[0].Floats(), out[0].Floats()
	for row := range s.Outer * s.Inner {
		first := row/s.Inner*s.Length*s.Inner + row%s.Inner
		end := first + s.Length*s.Inner
		largest := -infinity
		for i := first; i < end; i += s.Inner {
			largest = max(largest, x[i])
		}
		var sum float64
		for i := first; i < end; i += s.Inner {
			y[i] = float32(math.Exp(float64(x[i] - largest)))
			sum += float64(y[i])
		}
		for i := first; i < end; i += s.Inner {
			y[i] /= float32(sum)
		}
	}
}
