package tflite

import (
	"math"

	"edged/engine/internal/tensor"
)

// call is the lowering of one operator.
type call struct {
	*scope
	name              string
	operator, options table
	inputs, outputs   []int
}

// has reports whether an optional input is given.
func (c *call) has(input int) bool { return input < len(c.inputs) && c.inputs[input] >= 0 }

func (c *call) index(input int) int {
	need(c.has(input), "%s lacks its input %d", c.name, input)
	return c.inputs[input]
}

// in returns an input in whatever order of axes it has.
func (c *call) in(input int) operand { return c.operand(c.index(input)) }

// own returns an input in the file's order.
func (c *call) own(input int) operand { return c.plain(c.in(input)) }

// image returns an input of four axes with its channels second.
func (c *call) image(input int) operand { return c.arrange(c.in(input), channelsFirst(4)) }

func (c *call) all() []operand {
	operands := []operand{c.in(0)}
	for input := 1; input < len(c.inputs); input++ {
		operands = append(operands, c.in(input))
	}
	return operands
}

// shape returns an input's as the file declares it, which must have that many axes.
func (c *call) shape(input, rank int) tensor.Shape {
	shape := c.tensor(c.index(input)).shape
	need(len(shape) == rank, "input %d of %s is %v, but must have %d axes", input, c.name, shape, rank)
	return shape
}

// result is what the file says of the first output.
func (c *call) result() *declared {
	need(len(c.outputs) > 0, "%s has no outputs", c.name)
	return c.tensor(c.outputs[0])
}

// reshaped returns x for a value that has the result's axes.
func (c *call) reshaped(x operand, v value) operand { return x.moved(v).ranked(len(c.result().shape)) }

// constants returns an input's integers, if the file holds them.
func (c *call) constants(input int) (numbers []int, isConstant bool) {
	v := c.own(input).value
	if !v.IsConstant() {
		return nil, false
	}
	need(v.Shape.Count() <= MaxOperators, "input %d of %s has %d settings", input, c.name, v.Shape.Count())
	for _, number := range v.As(tensor.Int64).Int64s() {
		numbers = append(numbers, int(number))
	}
	return numbers, true
}

// ints is constants for an input that must be one.
func (c *call) ints(input int) []int {
	numbers, isConstant := c.constants(input)
	support(isConstant, "TFLite operator %s whose input %d is computed", c.name, input)
	return numbers
}

func (c *call) oneInt(input int) int {
	numbers := c.ints(input)
	need(len(numbers) == 1, "input %d of %s must hold one number", input, c.name)
	return numbers[0]
}

// list returns an input as int64s along one axis.
func (c *call) list(input int) value {
	if numbers, isConstant := c.constants(input); isConstant {
		return c.integers(numbers...)
	}
	return c.reshape(c.cast(c.own(input).value, tensor.Int64), -1)
}

// part returns some of a list.
func (c *call) part(list value, start, end int) value {
	return c.emit("Slice", nil, list, c.integers(start), c.integers(end))
}

// The functions that an operator's options can name.
const (
	noActivation = iota
	relu
	reluMinus1To1
	relu6
	tanh
)

var infinity = float32(math.Inf(1))

// activate applies the function that a field of the options names.
func (c *call) activate(y operand, field int) operand {
	switch function := c.options.int8(field); function {
	case noActivation:
		return y
	case relu:
		return c.clamp(y, 0, infinity)
	case reluMinus1To1:
		return c.clamp(y, -1, 1)
	case relu6:
		return c.clamp(y, 0, 6)
	default:
		support(function == tanh, "TFLite's fused activation %d", function)
		return y.computed(c.emit("Tanh", nil, y.value))
	}
}

// clamp adds nothing if the result's quantisation clamps as tightly.
func (c *call) clamp(x operand, low, high float32) operand {
	if g := c.result().grid(); g.exists() {
		least, greatest := g.bounds()
		if low < least+g.scale/2 && high > greatest-g.scale/2 {
			return x
		}
	}
	var upper value
	if high < infinity {
		upper = c.scalar(x.typ, float64(high))
	}
	return x.computed(c.emit("Clip", nil, x.value, c.scalar(x.typ, float64(low)), upper))
}
