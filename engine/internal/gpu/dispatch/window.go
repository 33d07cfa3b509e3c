package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/ops"
)

func refuseWindow(w ops.Window) string {
	if !w.IsFlat() {
		return "its window has three dimensions"
	}
	return ""
}

// sliding is a step built on shaders/window.glsl, by default with one invocation for each output quad.
type sliding struct {
	Step
	pixels, outQuads, inQuads int
}

// slide takes the channels to lie along axis, counted from the end if it is negative.
func (b *builder) slide(n *graph.Node, w ops.Window, axis int, p precision) *sliding {
	inAxis, outAxis := (axis+len(n.Inputs[0].Shape))%len(n.Inputs[0].Shape), (axis+len(n.Outputs[0].Shape))%len(n.Outputs[0].Shape)
	x, inPitch := b.pixels(n.Inputs[0], inAxis, p)
	y := b.result(n.Outputs[0], outAxis)
	outPitch, _ := y.pitch(outAxis, b.unit())
	channels := y.shape[outAxis]
	s := &sliding{pixels: y.shape.Count() / channels, outQuads: b.padded(channels) / 4, inQuads: b.padded(x.shape[inAxis]) / 4}
	s.Step = Step{
		Kernel: Kernel{Threads: workgroupSize, Workgroups: ceilDiv(s.pixels*s.outQuads, workgroupSize),
			Settings: words(flag(y.half), flag(x.half), w.Y.Size, w.X.Size, w.Y.Stride, w.X.Stride, w.Y.Dilation, w.X.Dilation,
				w.Y.PadBefore, w.X.PadBefore, w.Y.Spread, w.X.Spread)},
		Sizes:   words(s.pixels, w.Y.Out, w.X.Out, channels, s.outQuads, y.offset/4, outPitch/4, w.Y.In, w.X.In, s.inQuads, x.offset/4, inPitch/4),
		Buffers: []*Buffer{y.buffer, x.buffer},
		Bytes:   x.bytes() + y.bytes(),
		Grids:   [2]int8grid.Grid{y.grid},
	}
	return s
}

func (k *Kernel) set(settings ...int) {
	k.Settings = append(k.Settings[:len(k.Settings):len(k.Settings)], words(settings...)...)
}
