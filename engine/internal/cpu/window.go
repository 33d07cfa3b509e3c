package cpu

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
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

// slider is a window, and what is done under it.
type slider struct {
	window       ops.Window
	countPadding bool
	run          func(kernel.Window)
	runRows      func(kernel.Window) // if set, it takes the pixels that are away from the left and right borders
	settings     kernel.Window
	weigh        func(tap, counted int) uint32
}

// overlap is how a window lies on the input for a stretch of rows and a stretch of columns.
type overlap struct {
	taps []kernel.Tap
	run  func(kernel.Window)
}

func (s *slider) overlapOf(down, across stretch, rowStride, columnStride int) overlap {
	w, o, columns := &s.window, overlap{run: s.run}, across.taps
	if s.runRows != nil && columns == w.X.Size {
		o.run, columns = s.runRows, 1
	}
	for i := range down.taps * columns {
		y, x := i/columns, i%columns
		o.taps = append(o.taps, kernel.Tap{Offset: uint32(y*w.Y.Dilation*rowStride + x*w.X.Dilation*columnStride),
			Weight: s.weigh((down.firstTap+y)*w.X.Size+across.firstTap+x, down.counted*across.counted)})
	}
	return o
}

// slide adds a step that moves a window over x, channels last. The border needs no padding: it only has fewer taps.
func (b *builder) slide(x view, out *target, s slider) {
	w, settings, rank := s.window, s.settings, len(x.shape)
	rowStride, columnStride := x.strides[rank-2], x.strides[rank-1] // a lone spatial axis has only row zero
	rows, columns := stretches(&w.Y, s.countPadding), stretches(&w.X, s.countPadding)
	var rowKinds []int
	var overlaps []overlap
	for kind, down := range rows {
		for range down.count {
			rowKinds = append(rowKinds, kind)
		}
		for _, across := range columns {
			overlaps = append(overlaps, s.overlapOf(down, across, rowStride, columnStride))
		}
	}
	settings.Vectors, settings.OutStep = ceilDiv(x.shape[1], b.lanes), out.pitch
	settings.InStep, settings.InColumn = w.X.Stride*columnStride, columnStride
	b.loop(x.shape[0]*w.Y.Out, out.y.shape.Count()*w.Taps()/b.lanes, func(_, item int) {
		c, image, row := settings, item/w.Y.Out, item%w.Y.Out
		top, _ := w.Y.At(row, rows[rowKinds[row]].firstTap)
		for i, across := range columns {
			o := &overlaps[rowKinds[row]*len(columns)+i]
			c.In, c.Taps, c.Count, c.Pixels = nil, pointer(o.taps), len(o.taps), across.count
			if len(o.taps) > 0 {
				left, _ := w.X.At(across.first, across.firstTap)
				c.In = x.at(image*x.strides[0] + top*rowStride + left*columnStride)
			}
			c.Out = out.y.at((item*w.X.Out + across.first) * out.pitch)
			o.run(c)
		}
		out.then.apply(out.area(item*w.X.Out, w.X.Out, 0, c.Vectors))
	}, x, out.y, out.residual)
}

func (b *builder) pool(n *graph.Node, k ops.Pool) bool {
	if !slides(&k.Window) {
		return false
	}
	v := n.Outputs[0]
	s := slider{window: k.Window, countPadding: k.CountPadding, run: b.kernels.Blend, settings: kernel.Window{Low: -infinity, High: infinity}}
	s.weigh = func(_, counted int) uint32 { return math.Float32bits(1 / float32(counted)) }
	if x := b.views[n.Inputs[0]]; x.inBytes() && x.liesAlong(1) && b.grids[v] == x.grid && k.Max {
		out := &target{}
		out.y, out.pitch = b.byteResult(v, 1)
		s.run = b.kernels.LargestBytes
		s.settings.Low = float32(math.MinInt8 + b.kernels.ByteOffset)
		b.slide(x, out, s)
		return true
	}
	if k.Max {
		s.run = b.kernels.Largest
	} else if coversAll(&k.Y) && coversAll(&k.X) && v.Shape[1] > 1 {
		return b.reduce(n, ops.Reduce{Op: ops.Add, Mean: true, Axes: modelOrder(len(v.Shape))[2:]})
	}
	b.slide(b.along(n.Inputs[0], 1), b.target(v, nil, 1, nil), s)
	return true
}

// coversAll reports a window that takes in the whole of an axis once, and nothing else.
func coversAll(s *ops.Sweep) bool {
	return s.Out == 1 && s.Size == s.In && s.PadBefore == 0 && s.Dilation == 1
}
