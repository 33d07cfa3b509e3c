package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

func init() { handle(rule[ops.Pick]{lower: (*builder).pick}) }

func (b *builder) pick(n *graph.Node, _ ops.Pick) {
	const threads = 256
	logits, places := b.floatRows(n.Inputs[0]), b.floatRows(n.Inputs[1])
	y := b.tokenRows(false, n.Outputs[0].Shape...)
	b.views[n.Outputs[0]] = y
	rows, parts, tokens := y.shape[0], y.shape[1], places.shape[0]
	step := &Step{
		Sizes:   words(logits.shape[1], parts, tokens-rows),
		Buffers: []*Buffer{y.buffer, logits.buffer, places.buffer},
		Bytes:   logits.bytes(),
	}
	b.addBest(step, tokens, Kernel{Shader: "pick", Threads: threads, SharedQuads: threads, Workgroups: rows * parts})
}
