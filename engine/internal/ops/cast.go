package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Cast converts elements to the output's type.
type Cast struct{}

// Run implements graph.Kernel.
func (Cast) Run(in, out []tensor.Tensor) { tensor.Convert(out[0], in[0]) }

func cast(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	code := graph.Attr(n, "to", 0)
	switch to := tensor.TypeForONNX(code); to {
	case "":
		return fail(graph.Unsupportedf("Cast to ONNX element type %d", code))
	case n.Inputs[0].Type:
		return identity(n)
	default:
		return Cast{}, tensor.Tensor{Type: to, Shape: n.Inputs[0].Shape}, nil
	}
}
