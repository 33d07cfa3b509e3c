package ops

import (
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	unary("Identity", func(_ *call, x value) value { return x })
	unary("Flatten", func(c *call, x value) value {
		if axis := c.intAttr("axis", 1); axis == len(x.Shape) {
			return c.flatten(x, axis)
		}
		return c.flatten(x, c.axisAttr(1))
	})
	define("Reshape", 2, 2, reshape, 1)
	define("Squeeze", 1, 2, squeeze, 1)
	define("Unsqueeze", 1, 2, unsqueeze, 1)
	defineMany("Dropout", 1, 3, func(c *call) values {
		c.support(c.number(2, 0) == 0 || c.number(1, 0.5) == 0, "in training mode")
		x, maskType := c.Inputs[0], tensor.Bool
		if len(c.Outputs) == 1 {
			return values{x}
		} else if c.Opset < 10 {
			maskType = x.Type
		}
		return values{x, c.expand(c.scalar(maskType, 1), x.Shape)}
	}, 1, 2)
}

// View gives the same elements another shape. Back ends share the memory where they can.
type View struct{}

// Run implements graph.Kernel.
func (View) Run(in, out []tensor.Tensor) { copy(out[0].Data, in[0].Data) }

func (c *call) reshape(x value, to shape) value {
	c.must(to.Check())
	c.need(to.Count() == x.Shape.Count(), "it cannot reshape %v to %v", x.Shape, to)
	if to.Equal(x.Shape) {
		return x
	}
	return c.emit(View{}, x.Type, to, x)
}

func (c *call) flatten(x value, axis int) value {
	return c.reshape(x, shape{x.Shape[:axis].Count(), x.Shape[axis:].Count()})
}

// along shapes a list so that it broadcasts along one of rank axes.
func (c *call) along(list value, axis, rank int) value {
	return c.reshape(list, resized(ones(rank), axis, list.Shape.Count()))
}

func reshape(c *call) value {
	x, wanted := c.Inputs[0], c.intList("shape", 1)
	s := shape(slices.Clone(wanted))
	for axis, size := range s {
		if size == 0 && axis < len(x.Shape) && !c.flag("allowzero") {
			s[axis] = x.Shape[axis]
		}
	}
	inferred := slices.Index(s, -1)
	if inferred >= 0 {
		s[inferred] = 1
	}
	c.must(s.Check())
	if inferred >= 0 && s.Count() > 0 {
		s[inferred] = x.Shape.Count() / s.Count()
	}
	c.need(s.Count() == x.Shape.Count(), "it cannot reshape %v to %v", x.Shape, wanted)
	return c.reshape(x, s)
}

func squeeze(c *call) value {
	x := c.Inputs[0]
	axes := c.axes(c.intList("axes", 1), len(x.Shape))
	var s shape
	for axis, size := range x.Shape {
		named := slices.Contains(axes, axis)
		c.need(!named || size == 1, "axis %d of %v does not have size 1", axis, x.Shape)
		if size != 1 || len(axes) > 0 && !named {
			s = append(s, size)
		}
	}
	return c.reshape(x, s)
}

func unsqueeze(c *call) value {
	s, axes := slices.Clone(c.Inputs[0].Shape), c.intList("axes", 1)
	c.need(len(axes) <= tensor.MaxRank, "it adds %d axes; a tensor may have %d", len(axes), tensor.MaxRank)
	for _, axis := range slices.Sorted(slices.Values(c.axes(axes, len(s)+len(axes)))) {
		s = slices.Insert(s, axis, 1)
	}
	return c.reshape(c.Inputs[0], s)
}
