package tflite

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	define("STRIDED_SLICE", stridedSlice)
	define("SLICE", slice)
	define("REVERSE_V2", func(c *call) operand {
		x := c.in(0)
		for _, axis := range c.ints(1) {
			x = c.sliceAxis(x, axis, c.integers(-1), c.integers(math.MinInt32), -1)
		}
		return x
	})
	define("CONCATENATION", func(c *call) operand { return c.activate(c.join(c.all(), c.options.int32(0)), 1) })
	define("PACK", pack)
	lowerings["SPLIT"] = func(c *call) []operand { return c.split(c.in(1), c.oneInt(0), nil) }
	lowerings["SPLIT_V"] = splitUnevenly
	lowerings["UNPACK"] = unpackAxis
}

func (c *call) sliceAxis(x operand, axis int, start, end value, step int) operand {
	return x.moved(c.emit("Slice", nil, x.value, start, end, c.integers(x.axis(axis)), c.integers(step)))
}

// pick takes one position along an axis, and drops the axis.
func (c *call) pick(x operand, axis int, position value) operand {
	return x.moved(c.emit("Gather", attrs{"axis": x.axis(axis)}, x.value, c.reshape(position))).without(x.axis(axis))
}

func (c *call) addAxis(x operand, axis int) operand {
	return x.moved(c.emit("Unsqueeze", nil, c.plain(x).value, c.integers(axis))).ranked(x.rank() + 1)
}

// stridedSlice takes NumPy's indexing, one entry after another.
func stridedSlice(c *call) operand {
	const fromStart, toEnd, isEllipsis, isNewAxis, dropsAxis, endIsLength = 0, 1, 2, 3, 4, 5
	x, starts, ends, steps := c.in(0), c.list(1), c.list(2), c.ints(3)
	need(len(steps) <= 2*tensor.MaxRank, "%s has %d entries", c.name, len(steps))
	if c.options.flag(endIsLength) {
		ends = c.emit("Add", nil, starts, ends)
	}
	marked := func(mask, entry int) bool { return c.options.int32(mask)>>entry&1 != 0 }
	axis := 0
	for entry, step := range steps {
		start, end := c.part(starts, entry, entry+1), c.part(ends, entry, entry+1)
		switch {
		case marked(isEllipsis, entry):
			axis = x.rank()
			for later := entry + 1; later < len(steps); later++ {
				if !marked(isNewAxis, later) {
					axis--
				}
			}
		case marked(isNewAxis, entry):
			x = c.addAxis(x, axis)
			axis++
		case marked(dropsAxis, entry):
			if marked(fromStart, entry) {
				start = c.integers(0)
			}
			x = c.pick(x, axis, start)
		default:
			first, last := 0, math.MaxInt32
			if step < 0 {
				first, last = -1, math.MinInt32
			}
			if marked(fromStart, entry) {
				start = c.integers(first)
			}
			if marked(toEnd, entry) {
				end = c.integers(last)
			}
			x = c.sliceAxis(x, axis, start, end, step)
			axis++
		}
	}
	return x
}

// axes lists the value's axis for each of the file's.
func (c *call) axes(x operand) value {
	axes := make([]int, x.rank())
	for axis := range axes {
		axes[axis] = x.axis(axis)
	}
	return c.integers(axes...)
}

// slice takes lengths, of which -1 stands for the rest.
func slice(c *call) operand {
	x, starts, lengths := c.in(0), c.list(1), c.list(2)
	isRest := c.emit("Less", nil, lengths, c.integers(0))
	ends := c.emit("Where", nil, isRest, c.integers(math.MaxInt32), c.emit("Add", nil, starts, lengths))
	return x.moved(c.emit("Slice", nil, x.value, starts, ends, c.axes(x)))
}

// join first rounds each part as the result is, which its maker can then do as it goes.
func (c *call) join(parts []operand, axis int) operand {
	for i, part := range parts {
		parts[i] = c.settle(part, c.result())
	}
	lead, values := c.align(parts...)
	return lead.moved(c.emit("Concat", attrs{"axis": lead.axis(axis)}, values...))
}

func pack(c *call) operand {
	axis, parts := c.options.int32(1), c.all()
	for i, part := range parts {
		parts[i] = c.addAxis(part, axis)
	}
	return c.join(parts, axis)
}

// split makes equal parts if lengths is nil.
func (c *call) split(x operand, axis int, lengths value) (parts []operand) {
	need(len(c.outputs) > 0, "%s has no outputs", c.name)
	for _, v := range c.emitMany("Split", len(c.outputs), attrs{"axis": x.axis(axis)}, x.value, lengths).Outputs {
		parts = append(parts, x.moved(v))
	}
	return parts
}

// splitUnevenly may have one length of -1, which stands for what the others leave.
func splitUnevenly(c *call) []operand {
	x, axis, lengths := c.in(0), c.oneInt(2), c.list(1)
	if given, isConstant := c.constants(1); isConstant && !slices.Contains(given, -1) {
		return c.split(x, axis, lengths)
	}
	size := c.part(c.emit("Shape", nil, x.value), x.axis(axis), x.axis(axis)+1)
	taken := c.emit("ReduceSum", nil, c.emit("Max", nil, lengths, c.integers(0)))
	isRest := c.emit("Less", nil, lengths, c.integers(0))
	return c.split(x, axis, c.emit("Where", nil, isRest, c.emit("Sub", nil, size, taken), lengths))
}

func unpackAxis(c *call) (parts []operand) {
	for position := range c.outputs {
		parts = append(parts, c.pick(c.in(0), c.options.int32(1), c.integers(position)))
	}
	return parts
}
