package ops

import (
	"edged/engine/internal/tensor"
)

func init() { define("Pad", 1, 4, pad, 1, 3) }

func pad(c *call) value {
	x, pads, mode := c.Inputs[0], c.intList("pads", 1), c.choice("mode", "constant", "reflect", "edge", "wrap")
	axes := c.axesOrAll(c.intList("", 3), len(x.Shape))
	c.need(len(pads) == 2*len(axes), "it has %d pads for %d axes", len(pads), len(axes))
	filler := c.scalar(x.Type, float64(c.floatAttr("value", 0)))
	if given := c.Input(2); given != nil && given.Shape.Count() > 0 {
		filler = c.reshape(given, nil)
	}
	for i, axis := range axes {
		before, after := pads[i], pads[len(axes)+i]
		c.need(min(before, after) >= -tensor.MaxElements && max(before, after) <= tensor.MaxElements, "its pads %v are too large", pads)
		size := x.Shape[axis]
		c.need(size+before+after >= 0, "its pads %v take away more than %v has", pads, x.Shape)
		first := min(max(-before, 0), size)
		kept := max(size+min(after, 0)-first, 0)
		x, before = c.narrow(x, axis, first, kept), min(max(before, 0), size+before+after)
		switch after = size + pads[i] + after - kept - before; {
		case before+after == 0:
		case mode == "constant":
			x = c.concat(axis, c.expand(filler, resized(x.Shape, axis, before)), x, c.expand(filler, resized(x.Shape, axis, after)))
		default:
			c.need(kept > 0, "it has nothing to repeat on axis %d", axis)
			indices := c.constant(tensor.Int64, shape{before + kept + after})
			for at := range indices.Int64s() {
				indices.Int64s()[at] = int64(padSource(mode, at-before, kept))
			}
			x = c.gather(x, indices, axis)
		}
	}
	return x
}

// padSource returns the position that stands in for one that may be outside [0, size).
func padSource(mode string, position, size int) int {
	switch {
	case mode == "wrap":
		return (position%size + size) % size
	case mode == "reflect" && size > 1:
		phase := padSource("wrap", position, 2*(size-1))
		return min(phase, 2*(size-1)-phase)
	}
	return min(max(position, 0), size-1)
}
