package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

func init() {
	handle(rule[ops.Pool]{lower: (*builder).pool, refuse: func(_ *graph.Node, k ops.Pool) string { return refuseWindow(k.Window) },
		wish: func(b *builder, n *graph.Node, _ ops.Pool) {
			b.ask(n.Inputs[0], wish{axis: 1, half: b.wishFor(n.Outputs[0]).half})
		}})
}

func (b *builder) pool(n *graph.Node, k ops.Pool) {
	s := b.slide(n, k.Window, 1, anyPrecision)
	s.Shader = "pool"
	s.set(flag(k.Max), flag(k.CountPadding), k.Y.PadAfter, k.X.PadAfter)
	s.FLOPs = float64(n.Outputs[0].Shape.Count() * k.Taps())
	b.add(&s.Step)
}
