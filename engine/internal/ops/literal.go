package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Literal yields a tensor known in advance. It reads nothing, so it is always folded away.
type Literal struct{ Value tensor.Tensor }

// Run implements graph.Kernel.
func (l Literal) Run(_, out []tensor.Tensor) { copy(out[0].Data, l.Value.Data) }

func literal(t tensor.Tensor) (graph.Kernel, tensor.Tensor, error) { return Literal{t}, t, nil }

func integers(shape tensor.Shape, values ...int) tensor.Tensor {
	t := tensor.New(tensor.Int64, shape)
	for i, v := range values {
		tensor.View[int64](t.Data)[i] = int64(v)
	}
	return t
}

func constant(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	if len(n.Attrs) != 1 {
		return failf("it needs exactly one value")
	}
	for _, value := range n.Attrs {
		switch v := value.(type) {
		case tensor.Tensor:
			return literal(v)
		case float32:
			return literal(tensor.Of(tensor.Float32, nil, v))
		case []float32:
			return literal(tensor.Of(tensor.Float32, tensor.Shape{len(v)}, v...))
		case int:
			return literal(integers(nil, v))
		case []int:
			return literal(integers(tensor.Shape{len(v)}, v...))
		}
	}
	return fail(graph.Unsupportedf("string or sparse constants"))
}

func shapeOf(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0].Shape
	w := Walk{Step: 1}
	length := w.cover(graph.Attr(n, "start", 0), graph.Attr(n, "end", len(x)), len(x))
	return literal(integers(tensor.Shape{length}, x[w.Start:][:length]...))
}
