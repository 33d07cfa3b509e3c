package tflite

import (
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	for name, op := range map[string]string{
		"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_PROD": "ReduceProd",
		"REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin", "REDUCE_ANY": "ReduceMax", "REDUCE_ALL": "ReduceMin",
	} {
		define(name, func(c *call) operand { return c.reduce(op) })
	}
	define("ARG_MAX", func(c *call) operand { return c.position("ArgMax") })
	define("ARG_MIN", func(c *call) operand { return c.position("ArgMin") })
	define("SOFTMAX", func(c *call) operand {
		x := c.in(0)
		scaled := c.emit("Mul", nil, x.value, c.scalar(x.typ, float64(c.options.float(0))))
		return x.computed(c.emit("Softmax", attrs{"axis": x.axis(-1)}, scaled))
	})
	define("LOG_SOFTMAX", func(c *call) operand { return c.apply("LogSoftmax", attrs{"axis": c.in(0).axis(-1)}, c.in(0)) })
	define("L2_NORMALIZATION", func(c *call) operand {
		const leastLength = 1e-6
		x := c.in(0)
		length := c.emit("ReduceL2", nil, x.value, c.integers(x.axis(-1)))
		return x.computed(c.emit("Div", nil, x.value, c.emit("Max", nil, length, c.scalar(x.typ, leastLength))))
	})
	define("LOCAL_RESPONSE_NORMALIZATION", func(c *call) operand {
		const radius, bias, alpha, beta = 0, 1, 2, 3
		o := c.options
		size := 2*o.int32(radius) + 1
		return c.apply("LRN", attrs{"size": size, "bias": o.float(bias), "alpha": o.float(alpha) * float32(size), "beta": o.float(beta)}, c.image(0))
	})
	define("CUMSUM", func(c *call) operand {
		x := c.in(0)
		axis := c.scalar(tensor.Int64, float64(x.axis(c.oneInt(1))))
		return x.computed(c.emit("CumSum", attrs{"exclusive": c.options.int8(0), "reverse": c.options.int8(1)}, x.value, axis))
	})
	lowerings["TOPK_V2"] = func(c *call) []operand {
		x := c.in(0)
		best := c.emitMany("TopK", 2, attrs{"axis": x.axis(-1)}, x.value, c.list(1)).Outputs
		need(len(c.outputs) == 2, "%s must have two outputs", c.name)
		return []operand{x.moved(best[0]), c.indices(x.computed(best[1]), c.tensor(c.outputs[1]))}
	}
}

// indices converts int64 positions to the type of their tensor.
func (c *call) indices(y operand, d *declared) operand {
	y.typ = d.typ
	return y.computed(c.cast(y.value, d.typ))
}

func (c *call) reduce(op string) operand {
	keeps := c.options.int8(0)
	options := attrs{"keepdims": keeps, "noop_with_empty_axes": 1}
	given, isConstant := c.constants(1)
	if !isConstant {
		x := c.own(0)
		return c.reshaped(x.computed(nil), c.emit(op, options, x.value, c.list(1)))
	}
	x := c.in(0)
	var axes []int
	for _, axis := range given {
		if x.rank() > 0 && !slices.Contains(axes, x.axis(axis)) {
			axes = append(axes, x.axis(axis))
		}
	}
	y := x.computed(c.emit(op, options, x.value, c.integers(axes...)))
	if keeps == 0 {
		return y.without(axes...)
	}
	return y
}

func (c *call) position(op string) operand {
	x := c.in(0)
	axis := x.axis(c.oneInt(1))
	found := c.emit(op, attrs{"axis": axis, "keepdims": 0}, x.value)
	return c.indices(x.computed(found).without(axis), c.result())
}
