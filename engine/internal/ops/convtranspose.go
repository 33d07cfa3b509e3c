package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() { define("ConvTranspose", 2, 3, convTranspose) }

// convTranspose is a convolution of the input spread apart, by the weights mirrored.
func convTranspose(c *call) value {
	x, weights, groups := c.Inputs[0], c.Inputs[1], c.intAttr("group", 1)
	w := weights.Shape
	c.need(len(w) >= 3 && w.Count() > 0 && groups >= 1 && w[0]%groups == 0, "weights %v do not divide into %d groups", w, groups)
	taps := w[2:].Count()
	weights = c.reshape(weights, shape{groups, w[0] / groups, w[1], taps})
	weights = c.strided(weights, []Walk{{0, 0, 1}, {2, 0, 1}, {1, 0, 1}, {3, taps - 1, -1}}, shape{groups, w[1], w[0] / groups, taps})
	weights = c.reshape(weights, slices.Concat(shape{groups * w[1], w[0] / groups}, w[2:]))
	kernel, s := c.convKernel(x, weights, c.Input(2), spread)
	return c.emit(kernel, tensor.Float32, s, x, weights, c.Input(2))
}

func spread(c *call, s *Sweep, axis int) {
	rank := len(c.Inputs[0].Shape) - 2
	extra, wanted := graph.Attr(c.Node, "output_padding", make([]int, rank)), graph.Attr[[]int](c.Node, "output_shape", nil)
	c.need(len(extra) == rank && (wanted == nil || len(wanted) >= rank), "its output_padding or output_shape does not fit the input")
	c.need(extra[axis] >= 0 && extra[axis] <= maxWindowSetting, "its output_padding is not between 0 and %d", maxWindowSetting)
	whole, mode := (s.In-1)*s.Stride+s.reach()+extra[axis], c.autoPad()
	switch {
	case wanted != nil:
		s.Out = wanted[len(wanted)-rank+axis]
		s.sharePadding(max(whole-s.Out, 0), mode == "SAME_UPPER")
	case mode == "SAME_UPPER" || mode == "SAME_LOWER":
		s.Out = s.In * s.Stride
		s.sharePadding(max(whole-s.Out, 0), mode == "SAME_UPPER")
	default:
		s.Out = whole - s.PadBefore - s.PadAfter
	}
	s.Spread, s.Stride, s.PadBefore, s.PadAfter = s.Stride, 1, s.reach()-1-s.PadBefore, 0
}
