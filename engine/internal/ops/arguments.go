package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func (c *call) intAttr(name string, fallback int) int { return graph.Attr(c.Node, name, fallback) }

func (c *call) flag(name string) bool { return c.intAttr(name, 0) != 0 }

func (c *call) floatAttr(name string, fallback float32) float32 {
	return graph.Attr(c.Node, name, fallback)
}

// choice returns a string attribute. The first of the allowed values is the default.
func (c *call) choice(name string, allowed ...string) string {
	chosen := graph.Attr(c.Node, name, "")
	if chosen == "" {
		return allowed[0]
	}
	c.support(slices.Contains(allowed, chosen), "with %s %.40q", name, chosen)
	return chosen
}

// intList returns a list that older opsets keep in an attribute and newer ones
// in an input, which must be among the operator's settings. It is nil if neither is there.
func (c *call) intList(attribute string, input int) []int {
	v := c.Input(input)
	if v == nil {
		return slices.Clone(graph.Attr[[]int](c.Node, attribute, nil))
	}
	list := make([]int, v.Shape.Count())
	for i, number := range v.As(tensor.Int64).Int64s() {
		list[i] = int(number)
	}
	return list
}

// floatList is intList for fractions.
func (c *call) floatList(attribute string, input int) []float32 {
	if v := c.Input(input); v != nil {
		return v.As(tensor.Float32).Floats()
	}
	return graph.Attr[[]float32](c.Node, attribute, nil)
}

// number returns a setting that holds one element.
func (c *call) number(input int, fallback float64) float64 {
	v := c.Input(input)
	if v == nil {
		return fallback
	}
	c.need(v.Shape.Count() == 1, "input %d is %v, but must hold one number", input, v.Shape)
	return tensor.View[float64](v.As(tensor.Float64).Data)[0]
}

// axis resolves one that may count from the end.
func (c *call) axis(given, rank int) int {
	c.need(given >= -rank && given < rank, "axis %d is outside a tensor of %d axes", given, rank)
	return (given + rank) % rank
}

// axisAttr reads the attribute "axis" of the first input.
func (c *call) axisAttr(fallback int) int {
	return c.axis(c.intAttr("axis", fallback), len(c.Inputs[0].Shape))
}

func (c *call) axes(given []int, rank int) []int {
	var resolved []int
	for _, axis := range given {
		c.need(!slices.Contains(resolved, c.axis(axis, rank)), "axis %d is named twice", axis)
		resolved = append(resolved, c.axis(axis, rank))
	}
	return resolved
}

// axesOrAll is axes, with every axis for a list that is left out.
func (c *call) axesOrAll(given []int, rank int) []int {
	if len(given) == 0 {
		return span(0, rank)
	}
	return c.axes(given, rank)
}

func (c *call) needFloat32(inputs ...value) {
	for _, v := range inputs {
		if v != nil {
			c.support(v.Type == tensor.Float32, "on %s tensors", v.Type)
		}
	}
}

func (c *call) needRank(v value, least, most int) {
	c.need(len(v.Shape) >= least && len(v.Shape) <= most, "%q is %v, but must have %d to %d axes", v.Name, v.Shape, least, most)
}

// span lists the numbers from start up to end.
func span(start, end int) []int {
	list := []int{}
	for i := start; i < end; i++ {
		list = append(list, i)
	}
	return list
}

func ones(rank int) shape { return slices.Repeat(shape{1}, rank) }

// resized returns s with one size changed.
func resized(s shape, axis, size int) shape {
	s = slices.Clone(s)
	s[axis] = size
	return s
}

// optional returns the i'th operand's elements, or nil if it is left out.
func optional(in []tensor.Tensor, i int) []float32 {
	if i >= len(in) {
		return nil
	}
	return in[i].Floats()
}
