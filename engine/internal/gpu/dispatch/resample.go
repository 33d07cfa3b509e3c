package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Resample]{wish: passWishOn[ops.Resample], lower: func(b *builder, n *graph.Node, k ops.Resample) {
		b.resample(n, k.Axis, n.Inputs[1].Tensor, b.read(n.Inputs[2]).buffer)
	}})
	handle(rule[ops.Gather]{wish: passWishOn[ops.Gather], lower: func(b *builder, n *graph.Node, k ops.Gather) {
		b.resample(n, k.Axis, n.Inputs[1].Tensor, nil)
	}, refuse: func(n *graph.Node, _ ops.Gather) string {
		if !n.Inputs[1].IsConstant() {
			return "its indices come with the request, and must be checked"
		}
		return ""
	}})
}

func passWishOn[K any](b *builder, n *graph.Node, _ K) { b.ask(n.Inputs[0], b.wishFor(n.Outputs[0])) }

// resample takes the sources of each position along axis, and their weights or nil.
func (b *builder) resample(n *graph.Node, axis int, sources tensor.Tensor, weights *Buffer) {
	x := b.read(n.Inputs[0])
	y := b.anyResult(n.Outputs[0], x)
	var offsets []int32
	for _, source := range sources.As(tensor.Int64).Int64s() {
		offsets = append(offsets, int32(ops.Position(source, x.shape[axis])*x.strides[axis]))
	}
	taps := len(offsets) / y.shape[axis]
	table, factors := counter(y, axis, taps), counter(y, axis, taps)
	table.buffer, factors.buffer = b.constant(tensor.AsBytes(offsets)), weights
	b.run(walk{
		Step:     Step{Kernel: Kernel{Shader: "resample", Settings: words(taps, flag(weights != nil))}},
		operands: []view{y, x.restrided(y, axis, 0), table, factors},
		reach:    [4][]int{1: {x.strides[axis]}, 3: {1}},
	})
}
