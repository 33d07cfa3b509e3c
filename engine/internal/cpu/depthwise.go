package cpu

import (
	"math"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func (b *builder) depthwise(n *graph.Node, k ops.Conv) bool {
	weights := n.Inputs[ops.ConvWeights]
	channels := weights.Shape[0]
	if k.Dense || k.Groups != channels || weights.Shape[1] != 1 || channels == 1 || !slides(&k.Window) {
		return false
	}
	pitch := 4 * ceilDiv(channels, b.lanes) * b.lanes
	s := slider{window: k.Window, weigh: func(tap, _ int) uint32 { return uint32(tap * pitch) }}
	s.settings.WeightColumn = pitch
	if b.depthwiseOfBytes(n, k, s) {
		return true
	}
	s.run = b.kernels.Depthwise
	s.runRows = b.depthwiseRows(k, false)
	s.settings.Weights = b.packDepthwise(weights, pitch, 1)
	s.settings.Bias = pointer(channelList(n.Input(ops.ConvBias), channels, 0))
	var then ops.Epilogue
	s.settings.Low, s.settings.High, then = takeClamp(k.Then)
	x := b.along(n.Inputs[ops.ConvInput], 1)
	b.slide(x, b.target(n.Outputs[0], n.Input(ops.ConvResidual), 1, then), s)
	return true
}

// depthwiseRows returns nil for a window that has no such routine.
func (b *builder) depthwiseRows(k ops.Conv, bytes bool) func(kernel.Window) {
	if k.X.Dilation != 1 {
		return nil
	}
	return b.kernels.DepthwiseRows[kernel.RowShape{Width: k.X.Size, Stride: k.X.Stride, Bytes: bytes}]
}

func (b *builder) packDepthwise(weights value, pitch int, gain float32) unsafe.Pointer {
	taps := weights.Shape[1:].Count()
	return b.pack(weights, taps*pitch, func(to []byte) {
		for i, weight := range weights.Floats() {
			tensor.View[float32](to[i%taps*pitch:])[i/taps] = gain * weight
		}
	}, "depthwise", gain)
}

// depthwiseOfBytes goes from bytes to bytes, and sums in floats. Each load costs a conversion,
// so it is for windows that share their loads, on images that are not mostly border.
func (b *builder) depthwiseOfBytes(n *graph.Node, k ops.Conv, s slider) bool {
	const narrowest = 5
	x, v := b.views[n.Inputs[ops.ConvInput]], n.Outputs[0]
	r, rest, isRounded := takeRounding(k.Then)
	s.runRows = b.depthwiseRows(k, true)
	if !x.inBytes() || !x.liesAlong(1) || !isRounded || len(rest) > 0 || b.grids[v].Step == 0 || s.runRows == nil || k.X.Out < narrowest {
		return false
	}
	bias := channelList(n.Input(ops.ConvBias), v.Shape[1], 0)
	for channel := range bias {
		bias[channel] /= r.step
	}
	s.run = b.kernels.DepthwiseBytes
	s.settings.Weights = b.packDepthwise(n.Inputs[ops.ConvWeights], s.settings.WeightColumn, x.grid.Step/r.step)
	s.settings.Bias = pointer(bias)
	s.settings.Low, s.settings.High = r.low, r.high
	s.settings.Shift = float32(-b.zeroOf(x.grid))
	s.settings.Zero = int32(math.MinInt8 - int(r.origin) + b.kernels.ByteOffset)
	out := &target{}
	out.y, out.pitch = b.byteResult(v, 1)
	b.slide(x, out, s)
	return true
}
