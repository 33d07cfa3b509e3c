package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	unary("Transpose", func(c *call, x value) value {
		reversed := span(0, len(x.Shape))
		slices.Reverse(reversed)
		order := c.axes(graph.Attr(c.Node, "perm", reversed), len(x.Shape))
		c.need(len(order) == len(x.Shape), "its perm is not an ordering of the axes of %v", x.Shape)
		return c.transpose(x, order...)
	})
	define("Slice", 1, 5, slice, 1, 2, 3, 4)
	define("Expand", 2, 2, func(c *call) value { return c.expand(c.Inputs[0], c.intList("", 1)) }, 1)
}

// Walk says where one output axis of a Strided reads. A Step of zero repeats an element.
type Walk struct{ Axis, Start, Step int }

// Strided copies elements in another order, a part of them, or repeats of them.
type Strided struct{ Walks []Walk }

// Source turns the input's strides into the offset and strides at which the output reads it.
func (s Strided) Source(inputStrides []int) (offset int, strides []int) {
	for _, w := range s.Walks {
		offset += w.Start * inputStrides[w.Axis]
		strides = append(strides, w.Step*inputStrides[w.Axis])
	}
	return offset, strides
}

// Run implements graph.Kernel.
func (s Strided) Run(in, out []tensor.Tensor) {
	size, outer := in[0].Type.Size(), out[0].Shape
	offset, strides := s.Source(in[0].Shape.Strides())
	run := 1 // the elements that lie together on both sides
	for len(outer) > 0 && strides[len(outer)-1] == run {
		run, outer = run*outer[len(outer)-1], outer[:len(outer)-1]
	}
	each(outer, strides, strides, func(i, from, _ int) {
		copy(out[0].Data[i*run*size:][:run*size], in[0].Data[(offset+from)*size:])
	})
}

func wholeWalks(rank int) []Walk {
	walks := make([]Walk, rank)
	for axis := range walks {
		walks[axis] = Walk{Axis: axis, Step: 1}
	}
	return walks
}

func (c *call) strided(x value, walks []Walk, s shape) value {
	if s.Equal(x.Shape) && slices.Equal(walks, wholeWalks(len(s))) {
		return x
	}
	return c.emit(Strided{walks}, x.Type, s, x)
}

func (c *call) transpose(x value, order ...int) value {
	var walks []Walk
	var s shape
	for _, axis := range order {
		walks, s = append(walks, Walk{Axis: axis, Step: 1}), append(s, x.Shape[axis])
	}
	return c.strided(x, walks, s)
}

// narrow takes a range of one axis.
func (c *call) narrow(x value, axis, start, length int) value {
	c.need(start >= 0 && length >= 0 && length <= x.Shape[axis]-start, "axis %d of %v has no %d elements from %d", axis, x.Shape, length, start)
	walks := wholeWalks(len(x.Shape))
	walks[axis].Start = start
	return c.strided(x, walks, resized(x.Shape, axis, length))
}

func (c *call) expand(x value, to shape) value {
	c.must(to.Check())
	to = c.broadcast(x.Shape, to)
	x = c.reshape(x, append(ones(len(to)-len(x.Shape)), x.Shape...))
	walks := wholeWalks(len(to))
	for axis, size := range to {
		if size != x.Shape[axis] {
			walks[axis].Step = 0
		}
	}
	return c.strided(x, walks, to)
}

func slice(c *call) value {
	x := c.Inputs[0]
	starts, ends, axes, steps := c.intList("starts", 1), c.intList("ends", 2), c.intList("axes", 3), c.intList("steps", 4)
	if axes == nil {
		axes = span(0, len(starts))
	}
	c.need(len(starts) == len(axes) && len(ends) == len(axes) && (steps == nil || len(steps) == len(axes)),
		"its starts, ends, axes and steps differ in length")
	walks, s := wholeWalks(len(x.Shape)), slices.Clone(x.Shape)
	for i, axis := range c.axes(axes, len(s)) {
		if steps != nil {
			walks[axis].Step = steps[i]
		}
		c.need(walks[axis].Step != 0, "it has a step of zero")
		s[axis] = walks[axis].cover(starts[i], ends[i], s[axis])
	}
	return c.strided(x, walks, s)
}

// cover clamps a slice's bounds to an axis of the given size and returns its length.
func (w *Walk) cover(start, end, size int) int {
	if size == 0 {
		return 0
	}
	clamp := func(position, low, high int) int {
		if position < 0 {
			position += size
		}
		return min(max(position, low), high)
	}
	w.Step = min(max(w.Step, -size), size)
	if w.Step > 0 {
		w.Start = clamp(start, 0, size)
		return max(0, (clamp(end, 0, size)-w.Start+w.Step-1)/w.Step)
	}
	w.Start = clamp(start, 0, size-1)
	return max(0, (w.Start-clamp(end, -1, size-1)-w.Step-1)/-w.Step)
}
