package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Elementwise]{lower: (*builder).elementwise, refuse: refuseElementwise,
		wish: func(b *builder, n *graph.Node, _ ops.Elementwise) {
			for _, v := range n.Inputs {
				if v.Shape.Equal(n.Outputs[0].Shape) {
					b.ask(v, wish{axis: b.wishFor(n.Outputs[0]).axis})
				}
			}
		}})
	handle(rule[ops.Cast]{lower: (*builder).cast, refuse: func(n *graph.Node, _ ops.Cast) string {
		if from, to := n.Inputs[0].Type, n.Outputs[0].Type; from.Size() == 1 && from != tensor.Bool && to.Size() == 1 && to != tensor.Bool {
			return "it wraps integers round"
		}
		return ""
	}, wish: func(b *builder, n *graph.Node, _ ops.Cast) { b.ask(n.Inputs[0], b.wishFor(n.Outputs[0])) }})
}

func refuseElementwise(n *graph.Node, k ops.Elementwise) string {
	switch {
	case k.Op == ops.Mod || k.Op == ops.FMod:
		return "shaders compute no exact remainder"
	case n.Outputs[0].Type != tensor.Float32 && slices.Contains([]ops.Operation{ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Pow}, k.Op):
		return "it is integer arithmetic"
	}
	return ""
}

func (b *builder) elementwise(n *graph.Node, k ops.Elementwise) {
	var inputs []view
	for _, v := range n.Inputs {
		inputs = append(inputs, b.read(v))
	}
	b.combine(k, b.anyResult(n.Outputs[0], inputs...), inputs...)
}

func (b *builder) combine(k ops.Elementwise, result view, inputs ...view) {
	w := walk{Step: Step{Kernel: Kernel{Shader: "elementwise", Settings: words(int(k.Op))}, Epilogue: k.Then}, operands: []view{result}}
	for _, x := range inputs {
		w.operands = append(w.operands, x.broadcast(result.shape))
	}
	for len(w.operands) < 4 {
		w.operands = append(w.operands, view{strides: make([]int, len(result.shape)), shape: result.shape, padded: noAxis})
	}
	b.run(w)
}

func (b *builder) copyTo(result, x view) view {
	b.combine(ops.Elementwise{}, result, x)
	return result
}

func (b *builder) cast(n *graph.Node, _ ops.Cast) {
	x, y := b.read(n.Inputs[0]), n.Outputs[0]
	switch {
	case y.Type == tensor.Float32 || n.Inputs[0].Type == tensor.Bool:
		b.views[y] = x
	case y.Type == tensor.Bool:
		b.combine(ops.Elementwise{Op: ops.NotEqual}, b.anyResult(y, x), x, view{buffer: b.constant(make([]byte, 4)), padded: noAxis})
	default:
		b.combine(ops.Elementwise{Then: ops.Epilogue{{Kind: ops.Truncate}}}, b.anyResult(y, x), x)
	}
}
