package ops

import (
	"slices"

	"edged/engine/internal/graph"
)

// Sweep is how a window moves along one axis.
type Sweep struct {
	In, Out             int
	Size                int
	Stride, Dilation    int
	PadBefore, PadAfter int
	Spread              int // the input is taken to have Spread-1 zeros between neighbours, as in a transposed convolution
}

// At returns the input position under one tap of the window for an output position, and whether there is one.
func (s *Sweep) At(out, tap int) (position int, inside bool) {
	position = out*s.Stride + tap*s.Dilation - s.PadBefore
	if s.Spread > 1 {
		if position%s.Spread != 0 {
			return -1, false
		}
		position /= s.Spread
	}
	return position, position >= 0 && position < s.In
}

func (s *Sweep) reach() int { return (s.Size-1)*s.Dilation + 1 }

// Window slides over depth, height and width. An axis that a tensor lacks has size one.
type Window struct{ Z, Y, X Sweep }

var point = Sweep{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1, Spread: 1}

// PointWindow covers a tensor that has no spatial axes.
func PointWindow() Window { return Window{point, point, point} }

// Taps returns the number of positions in the window.
func (w *Window) Taps() int { return w.Z.Size * w.Y.Size * w.X.Size }

// IsFlat reports whether the window has no third dimension.
func (w *Window) IsFlat() bool { return w.Z == point }

// Sweeps lists the sweeps of a tensor with that many spatial axes.
func (w *Window) Sweeps(rank int) []*Sweep { return []*Sweep{&w.Z, &w.Y, &w.X}[3-rank:] }

func (w *Window) inPixels() int  { return w.Z.In * w.Y.In * w.X.In }
func (w *Window) outPixels() int { return w.Z.Out * w.Y.Out * w.X.Out }

// under lists, for each tap, the input pixel under it at one output pixel, or -1.
func (w *Window) under(pixels []int, out int) []int {
	for tapZ := range w.Z.Size {
		z, insideZ := w.Z.At(out/w.X.Out/w.Y.Out, tapZ)
		for tapY := range w.Y.Size {
			y, insideY := w.Y.At(out/w.X.Out%w.Y.Out, tapY)
			for tapX := range w.X.Size {
				if x, insideX := w.X.At(out%w.X.Out, tapX); insideZ && insideY && insideX {
					pixels = append(pixels, (z*w.Y.In+y)*w.X.In+x)
				} else {
					pixels = append(pixels, -1)
				}
			}
		}
	}
	return pixels
}

const maxWindowSetting = 1 << 16

// window reads the attributes that convolutions and pools share. It has fit settle each
// sweep's padding and output size, and returns the output's spatial sizes too.
func (c *call) window(input shape, sizes []int, fit func(c *call, s *Sweep, axis int)) (w Window, out shape) {
	rank := len(input) - 2
	c.need(rank >= 1, "its input %v needs batch, channel and spatial axes", input)
	c.support(rank <= 3, "in %d dimensions", rank)
	strides, dilations := graph.Attr(c.Node, "strides", []int(ones(rank))), graph.Attr(c.Node, "dilations", []int(ones(rank)))
	pads := graph.Attr(c.Node, "pads", make([]int, 2*rank))
	c.need(len(sizes) == rank && len(strides) == rank && len(dilations) == rank && len(pads) == 2*rank,
		"its kernel_shape, strides, dilations or pads do not fit the input %v", input)
	positive := slices.Concat(sizes, strides, dilations)
	c.need(slices.Min(positive) >= 1 && slices.Min(pads) >= 0 && max(slices.Max(positive), slices.Max(pads)) <= maxWindowSetting,
		"its kernel_shape, strides, dilations or pads are not between 1 (0 for pads) and %d", maxWindowSetting)
	c.need(sizes[0]*shape(sizes[1:]).Count() <= 16*maxWindowSetting, "its window %v is too large", sizes)

	w = PointWindow()
	for axis, s := range w.Sweeps(rank) {
		*s = Sweep{In: input[2+axis], Size: sizes[axis], Stride: strides[axis], Dilation: dilations[axis],
			PadBefore: pads[axis], PadAfter: pads[rank+axis], Spread: 1}
		fit(c, s, axis)
		c.need(s.Out > 0 && s.In > 0, "its window of %d does not fit an input of size %d", s.reach(), s.In)
		out = append(out, s.Out)
	}
	return w, out
}

func (c *call) autoPad() string {
	return c.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
}

func (s *Sweep) sharePadding(total int, moreAfter bool) {
	s.PadBefore, s.PadAfter = total-total/2, total/2
	if moreAfter {
		s.PadBefore, s.PadAfter = s.PadAfter, s.PadBefore
	}
}

func slide(c *call, s *Sweep, _ int) {
	switch mode := c.autoPad(); mode {
	case "VALID":
		s.PadBefore, s.PadAfter = 0, 0
	case "SAME_UPPER", "SAME_LOWER":
		s.sharePadding(max(0, (s.In-1)/s.Stride*s.Stride+s.reach()-s.In), mode == "SAME_UPPER")
	}
	room, roundUp := s.In+s.PadBefore+s.PadAfter-s.reach(), c.flag("ceil_mode")
	if roundUp {
		room += s.Stride - 1
	}
	if room < 0 {
		return
	}
	if s.Out = room/s.Stride + 1; roundUp && (s.Out-1)*s.Stride-s.PadBefore >= s.In {
		s.Out-- // no window may start beyond the input
	}
}
