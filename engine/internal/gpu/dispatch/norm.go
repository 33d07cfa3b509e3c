package dispatch

import (
	"fmt"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Norm]{lower: (*builder).norm, wish: func(b *builder, n *graph.Node, _ ops.Norm) {
		b.ask(n.Inputs[0], wish{axis: len(n.Inputs[0].Shape) - 1})
	}, refuse: func(n *graph.Node, _ ops.Norm) string {
		if residual := n.Input(ops.NormResidual); residual != nil {
			return refuseOddRows(residual)
		}
		return ""
	}})
}

func (b *builder) norm(n *graph.Node, k ops.Norm) {
	if residual := n.Input(ops.NormResidual); residual != nil {
		b.views[n.Outputs[0]] = b.normalise(k, n.Inputs[ops.NormScale].Floats(), b.floatRows(n.Inputs[ops.NormInput]), b.floatRows(residual).buffer, false)
		return
	}
	last := len(n.Inputs[0].Shape) - 1
	x, inPitch := b.pixels(n.Inputs[ops.NormInput], last, anyPrecision)
	y, length := b.result(n.Outputs[0], last), x.shape[last]
	outPitch, _ := y.pitch(last, b.unit())
	rows, quads := x.shape.Count()/length, b.padded(length)/4
	team := b.teamFor(rows, 2*quads, 1)
	b.add(&Step{
		Kernel: Kernel{Shader: "norm", Settings: words(flag(y.half), flag(x.half), flag(k.Centred), float(k.Epsilon), 0, team, flag(true)),
			Threads: workgroupSize, SharedQuads: workgroupSize, Workgroups: ceilDiv(rows, workgroupSize/team)},
		Sizes:   words(rows, length, quads, x.offset/4, inPitch/4, y.offset/4, outPitch/4),
		Buffers: []*Buffer{y.buffer, x.buffer, b.perChannel(n.Input(ops.NormScale), length, 1), b.perChannel(n.Input(ops.NormShift), length, 0)},
		Bytes:   x.bytes() + y.bytes(),
	})
}

// perChannel uploads a list that is read in whole loads. If it is left out, every element is fallback.
func (b *builder) perChannel(v value, length int, fallback float32) *Buffer {
	var given []byte
	if v != nil {
		given = v.Data
	}
	return b.derived(Weights, 4*b.padded(length), given, fmt.Sprint("list", fallback), func() []byte {
		list := make([]float32, b.padded(length))
		for i := range list {
			list[i] = fallback
		}
		copy(list, tensor.View[float32](given))
		return tensor.AsBytes(list)
	})
}
