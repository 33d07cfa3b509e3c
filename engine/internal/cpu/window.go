package cpu

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// stretch is a run of outputs along an axis that have the same taps inside the input.
type stretch struct {
	first, count   int
	firstTap, taps int
	counted        int // by a mean
}

func stretches(s *ops.Sweep, countPadding bool) (list []stretch) {
	for out := range s.Out {
		next := stretch{first: out, count: 1}
		for tap := range s.Size {
			position, inside := s.At(out, tap)
			if inside || countPadding && position < s.In+s.PadAfter {
				next.counted++
			}
			if inside && next.taps == 0 {
				next.firstTap = tap
			}
			if inside {
				next.taps++
			}
		}
		if last := len(list) - 1; last >= 0 && list[last].firstTap == next.firstTap && list[last].taps == next.taps && list[last].counted == next.counted {
			list[last].count++
		} else {
			list = append(list, next)
		}
	}
	return list
}

// slides reports whether a window is flat, and small enough to list the taps of each of its overlaps with the border.
func slides(w *ops.Window) bool {
	const mostTaps = 1 << 20
	overlaps := func(s *ops.Sweep) int { return min(s.Out, 2*s.Size+1) }
	return w.IsFlat() && w.Y.Spread == 1 && w.X.Spread == 1 && w.Taps()*overlaps(&w.Y)*overlaps(&w.X) <= mostTaps
}

// slide adds a step that moves a window over x, channels last. The border needs no padding: it only has fewer taps.
func (b *builder) slide(x view, out *target, w ops.Window, countPadding bool, run func(kernel.Window), settings kernel.Window, weigh func(tap, counted int) uint32) {
	rank := len(x.shape)
	rowStride, columnStride := x.strides[rank-2], x.strides[rank-1] // a lone spatial axis has only row zero
	columns := stretches(&w.X, countPadding)
	var rowKinds []int
	var taps [][]kernel.Tap
	rows := stretches(&w.Y, countPadding)
	for kind, down := range rows {
		for range down.count {
			rowKinds = append(rowKinds, kind)
		}
		for _, across := range columns {
			var list []kernel.Tap
			for i := range down.taps * across.taps {
				y, x := i/across.taps, i%across.taps
				list = append(list, kernel.Tap{Offset: uint32(y*w.Y.Dilation*rowStride + x*w.X.Dilation*columnStride),
					Weight: weigh((down.firstTap+y)*w.X.Size+across.firstTap+x, down.counted*across.counted)})
			}
			taps = append(taps, list)
		}
	}
	settings.Vectors, settings.OutStep = ceilDiv(x.shape[1], b.lanes), out.pitch
	settings.InStep = w.X.Stride * columnStride
	b.loop(x.shape[0]*w.Y.Out, out.y.shape.Count()*w.Taps()/b.lanes, func(_, item int) {
		c, image, row := settings, item/w.Y.Out, item%w.Y.Out
		top, _ := w.Y.At(row, rows[rowKinds[row]].firstTap)
		for i, across := range columns {
			list := taps[rowKinds[row]*len(columns)+i]
			if c.In, c.Taps, c.Count, c.Pixels = nil, pointer(list), len(list), across.count; len(list) > 0 {
				left, _ := w.X.At(across.first, across.firstTap)
				c.In = x.at(image*x.strides[0] + top*rowStride + left*columnStride)
			}
			c.Out = out.y.at((item*w.X.Out + across.first) * out.pitch)
			run(c)
		}
		out.then.apply(out.area(item*w.X.Out, w.X.Out, 0, c.Vectors))
	}, x, out.y, out.residual)
}

func (b *builder) depthwise(n *graph.Node, k ops.Conv) bool {
	weights := n.Inputs[ops.ConvWeights]
	channels := weights.Shape[0]
	if k.Dense || k.Groups != channels || weights.Shape[1] != 1 || channels == 1 || !slides(&k.Window) {
		return false
	}
	taps, pitch := k.Taps(), ceilDiv(channels, b.lanes)*b.lanes
	settings := kernel.Window{Bias: pointer(channelList(n.Input(ops.ConvBias), channels, 0))}
	settings.Weights = b.pack(weights, 4*taps*pitch, func(to []byte) {
		for i, weight := range weights.Floats() {
			tensor.View[float32](to)[i%taps*pitch+i/taps] = weight
		}
	}, "depthwise")
	var then ops.Epilogue
	settings.Low, settings.High, then = takeClamp(k.Then)
	x := b.along(n.Inputs[ops.ConvInput], 1)
	out := b.target(n.Outputs[0], n.Input(ops.ConvResidual), 1, then)
	b.slide(x, out, k.Window, false, b.kernels.Depthwise, settings, func(tap, _ int) uint32 { return uint32(4 * tap * pitch) })
	return true
}

func (b *builder) pool(n *graph.Node, k ops.Pool) bool {
	if !slides(&k.Window) {
		return false
	}
	settings, v := kernel.Window{Low: -infinity, High: infinity}, n.Outputs[0]
	weigh := func(_, counted int) uint32 { return math.Float32bits(1 / float32(counted)) }
	if x := b.views[n.Inputs[0]]; x.inBytes() && x.liesAlong(1) && b.grids[v] == x.grid && k.Max {
		out := &target{}
		out.y, out.pitch = b.byteResult(v, 1)
		settings.Low = float32(math.MinInt8 + b.kernels.ByteOffset)
		b.slide(x, out, k.Window, false, b.kernels.LargestBytes, settings, weigh)
		return true
	}
	run := b.kernels.Blend
	if k.Max {
		run = b.kernels.Largest
	}
	b.slide(b.along(n.Inputs[0], 1), b.target(v, nil, 1, nil), k.Window, k.CountPadding, run, settings, weigh)
	return true
}
