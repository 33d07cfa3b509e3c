package tflite

import (
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	define("RESHAPE", reshape)
	define("TRANSPOSE", transpose)
	define("SQUEEZE", func(c *call) operand {
		x := c.own(0)
		return c.reshaped(x, c.emit("Squeeze", nil, x.value, c.integers(c.options.ints(0)...)))
	})
	define("EXPAND_DIMS", func(c *call) operand {
		x := c.own(0)
		return x.moved(c.emit("Unsqueeze", nil, x.value, c.list(1))).ranked(x.rank() + 1)
	})
	define("TILE", func(c *call) operand { return c.own(0).moved(c.emit("Tile", nil, c.own(0).value, c.list(1))) })
	define("BROADCAST_TO", func(c *call) operand { return c.reshaped(c.own(0), c.emit("Expand", nil, c.own(0).value, c.list(1))) })
	define("FILL", func(c *call) operand { return c.reshaped(c.own(1), c.emit("Expand", nil, c.own(1).value, c.list(0))) })
	define("ZEROS_LIKE", func(c *call) operand {
		x := c.in(0)
		return x.moved(c.emit("Expand", nil, c.scalar(x.typ, 0), c.emit("Shape", nil, x.value)))
	})
	define("BROADCAST_ARGS", func(c *call) operand {
		spread := c.emit("Expand", nil, c.emit("Expand", nil, c.scalar(tensor.Bool, 0), c.list(0)), c.list(1))
		return c.indices(c.own(0).computed(c.emit("Shape", nil, spread)), c.result())
	})
	define("SHAPE", func(c *call) operand {
		x := c.own(0)
		return c.indices(x.computed(c.emit("Shape", nil, x.value)).ranked(1), c.result())
	})
	define("RANK", func(c *call) operand {
		return operand{value: c.scalar(tensor.Int32, float64(c.in(0).rank())), typ: tensor.Int32}
	})
	define("RANGE", func(c *call) operand {
		return c.own(0).computed(c.emit("Range", nil, c.own(0).value, c.own(1).value, c.own(2).value)).ranked(1)
	})
}

func reshape(c *call) operand {
	x := c.own(0)
	options := attrs{"allowzero": 1}
	if c.has(1) && c.in(1).rank() == 1 {
		rank := c.tensor(c.index(1)).shape.Count()
		if _, isConstant := c.constants(1); !isConstant {
			rank = len(c.result().shape)
		}
		return x.moved(c.emit("Reshape", options, x.value, c.list(1))).ranked(rank)
	}
	shape := c.options.ints(0)
	if slices.Equal(shape, []int{0}) { // how old converters wrote a scalar
		shape = nil
	}
	return x.moved(c.emit("Reshape", options, x.value, c.integers(shape...))).ranked(len(shape))
}

// transpose moves nothing: it only renames the value's axes.
func transpose(c *call) operand {
	x, perm := c.in(0), c.ints(1)
	need(len(perm) == x.rank(), "%s has the order %v for %d axes", c.name, perm, x.rank())
	order := make([]int, x.rank())
	for own, from := range perm {
		order[x.axis(from)] = own
	}
	need(isPermutation(order, x.rank()), "%s has the order %v", c.name, perm)
	x.order = order
	return x
}
