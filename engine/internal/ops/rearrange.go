package ops

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	defineMany("Split", 1, 2, splitAxis, 1)
	define("Tile", 2, 2, tile, 1)
	define("Trilu", 1, 2, triangle, 1)
	unary("DepthToSpace", func(c *call, x value) value {
		n, channels, h, w, b := c.blocks(x)
		depth := channels / (b * b)
		if c.choice("mode", "DCR", "CRD") == "DCR" {
			x = c.transpose(c.reshape(x, shape{n, b, b, depth, h, w}), 0, 3, 4, 1, 5, 2)
		} else {
			x = c.transpose(c.reshape(x, shape{n, depth, b, b, h, w}), 0, 1, 4, 2, 5, 3)
		}
		return c.reshape(x, shape{n, depth, h * b, w * b})
	})
	unary("SpaceToDepth", func(c *call, x value) value {
		n, channels, h, w, b := c.blocks(x)
		x = c.reshape(x, shape{n, channels, h / b, b, w / b, b})
		if c.choice("mode", "DCR", "CRD") == "DCR" {
			x = c.transpose(x, 0, 3, 5, 1, 2, 4)
		} else {
			x = c.transpose(x, 0, 1, 3, 5, 2, 4)
		}
		return c.reshape(x, shape{n, channels * b * b, h / b, w / b})
	})
}

func (c *call) blocks(x value) (batch, channels, height, width, block int) {
	c.needRank(x, 4, 4)
	block = c.intAttr("blocksize", 0)
	c.need(block > 0 && block <= maxWindowSetting, "its blocksize is not between 1 and %d", maxWindowSetting)
	return x.Shape[0], x.Shape[1], x.Shape[2], x.Shape[3], block
}

func splitAxis(c *call) (parts values) {
	x, axis, lengths := c.Inputs[0], c.axisAttr(0), c.intList("split", 1)
	if len(lengths) == 0 {
		count := len(c.Outputs)
		most := (x.Shape[axis] + count - 1) / count
		for part := range count {
			lengths = append(lengths, max(min(most, x.Shape[axis]-part*most), 0))
		}
	}
	c.need(len(lengths) == len(c.Outputs), "it has %d lengths for %d outputs", len(lengths), len(c.Outputs))
	start := 0
	for _, length := range lengths {
		parts = append(parts, c.narrow(x, axis, start, length))
		start += length
	}
	c.need(start == x.Shape[axis], "its lengths %v do not add up to axis %d of %v", lengths, axis, x.Shape)
	return parts
}

func tile(c *call) value {
	x, repeats := c.Inputs[0], c.intList("", 1)
	c.need(len(repeats) == len(x.Shape), "it has %d repeats for %v", len(repeats), x.Shape)
	for axis, times := range repeats {
		switch s := x.Shape; {
		case s[axis] == 1:
			x = c.expand(x, resized(s, axis, times))
		case times != 1:
			x = c.reshape(x, shape{s[:axis].Count(), 1, s[axis:].Count()})
			x = c.expand(x, shape{1, times, 1})
			x = c.reshape(x, resized(s, axis, s[axis]*times))
		}
	}
	return x
}

func triangle(c *call) value {
	x, upper := c.Inputs[0], c.intAttr("upper", 1) != 0
	c.needRank(x, 2, tensor.MaxRank)
	diagonal := int(min(max(c.number(1, 0), math.MinInt32), math.MaxInt32))
	kept := c.constant(tensor.Bool, slices.Clone(x.Shape[len(x.Shape)-2:]))
	for i := range kept.Data {
		if above := i%kept.Shape[1] - i/kept.Shape[1] - diagonal; above == 0 || (above > 0) == upper {
			kept.Data[i] = 1
		}
	}
	return c.where(kept, x, c.scalar(x.Type, 0))
}
