package tflite

import "edged/engine/internal/tensor"

func init() {
	for name, op := range map[string]string{
		"ABS": "Abs", "CEIL": "Ceil", "COS": "Cos", "ELU": "Elu", "EXP": "Exp", "FLOOR": "Floor", "HARD_SWISH": "HardSwish", "LOG": "Log",
		"LOGICAL_NOT": "Not", "LOGISTIC": "Sigmoid", "NEG": "Neg", "ROUND": "Round", "SIGN": "Sign", "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
	} {
		define(name, func(c *call) operand { return c.apply(op, nil, c.in(0)) })
	}
	for name, bounds := range map[string][2]float32{"RELU": {0, infinity}, "RELU6": {0, 6}, "RELU_N1_TO_1": {-1, 1}, "RELU_0_TO_1": {0, 1}} {
		define(name, func(c *call) operand { return c.clamp(c.in(0), bounds[0], bounds[1]) })
	}
	// Their work is done as a tensor is read, or as it is stored.
	for _, name := range []string{"DENSIFY", "DEQUANTIZE", "QUANTIZE"} {
		define(name, func(c *call) operand { return c.in(0) })
	}
	define("RSQRT", func(c *call) operand { return c.apply("Reciprocal", nil, c.apply("Sqrt", nil, c.in(0))) })
	define("SQUARE", func(c *call) operand { return c.apply("Mul", nil, c.in(0), c.in(0)) })
	define("LEAKY_RELU", func(c *call) operand { return c.apply("LeakyRelu", attrs{"alpha": c.options.float(0)}, c.in(0)) })
	define("GELU", gelu)
	define("CAST", cast)

	for name, op := range map[string]string{"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"} {
		define(name, func(c *call) operand { return c.activate(c.apply(op, nil, c.in(0), c.in(1)), 0) })
	}
	for name, op := range map[string]string{
		"ADD_N": "Sum", "FLOOR_MOD": "Mod", "LOGICAL_AND": "And", "LOGICAL_OR": "Or", "MAXIMUM": "Max", "MINIMUM": "Min", "POW": "Pow", "PRELU": "PRelu",
	} {
		define(name, func(c *call) operand { return c.apply(op, nil, c.all()...) })
	}
	for name, op := range map[string]string{
		"EQUAL": "Equal", "GREATER": "Greater", "GREATER_EQUAL": "GreaterOrEqual", "LESS": "Less", "LESS_EQUAL": "LessOrEqual",
	} {
		define(name, func(c *call) operand { return c.compare(op) })
	}
	define("NOT_EQUAL", func(c *call) operand { return c.apply("Not", nil, c.compare("Equal")) })
	define("SQUARED_DIFFERENCE", func(c *call) operand {
		difference := c.apply("Sub", nil, c.in(0), c.in(1))
		return c.apply("Mul", nil, difference, difference)
	})
	define("FLOOR_DIV", floorDiv)
	define("SELECT_V2", func(c *call) operand { return c.choose(c.in(0)) })
	define("SELECT", selectRows)
}

// apply writes an operator that works element by element, with broadcasting.
func (c *call) apply(op string, settings attrs, operands ...operand) operand {
	lead, values := c.align(operands...)
	return lead.computed(c.emit(op, settings, values...))
}

func (c *call) compare(op string) operand {
	y := c.apply(op, nil, c.in(0), c.in(1))
	y.typ = tensor.Bool
	return y
}

func (c *call) choose(condition operand) operand {
	y := c.apply("Where", nil, condition, c.in(1), c.in(2))
	y.typ = c.in(1).typ
	return y
}

// selectRows may have a condition for each item of the first axis.
func selectRows(c *call) operand {
	condition, rank := c.in(0), c.in(1).rank()
	if condition.rank() == 1 && rank > 1 {
		condition = condition.moved(c.emit("Unsqueeze", nil, condition.value, c.integers(ownOrder(rank)[1:]...))).ranked(rank)
	}
	return c.choose(condition)
}

func gelu(c *call) operand {
	if c.options.flag(0) {
		return c.apply("Gelu", attrs{"approximate": "tanh"}, c.in(0))
	}
	return c.apply("Gelu", nil, c.in(0))
}

// cast converts what a tensor stores, whatever that stands for.
func cast(c *call) operand {
	x := c.integersOf(c.in(0))
	x.typ = c.result().typ
	if x.typ == tensor.Float16 {
		x.typ = tensor.Float32
	}
	return x.computed(c.cast(x.value, x.typ))
}

func floorDiv(c *call) operand {
	a, b := c.in(0), c.in(1)
	if a.typ.IsFloat() {
		return c.apply("Floor", nil, c.apply("Div", nil, a, b))
	}
	multiple := c.apply("Sub", nil, a, c.apply("Mod", nil, a, b))
	return c.apply("Div", nil, multiple, b)
}
