package ops

import "edged/engine/internal/tensor"

func init() {
	for name, kind := range map[string]ActivationKind{
		"Ceil": Ceil, "Cos": Cos, "Erf": Erf, "Exp": Exp, "Floor": Floor, "HardSwish": HardSwish, "Log": Log, "Mish": Mish,
		"Reciprocal": Reciprocal, "Round": Round, "Sigmoid": Sigmoid, "Sin": Sin, "Softplus": Softplus, "Sqrt": Sqrt, "Tanh": Tanh,
	} {
		unary(name, func(c *call, x value) value { return c.apply(x, Activation{Kind: kind}) })
	}
	unary("Elu", func(c *call, x value) value { return c.apply(x, Activation{Kind: Elu, A: c.floatAttr("alpha", 1)}) })
	unary("LeakyRelu", func(c *call, x value) value {
		return c.apply(x, Activation{Kind: LeakyRelu, A: c.floatAttr("alpha", 0.01)})
	})
	unary("HardSigmoid", func(c *call, x value) value {
		line := Activation{Kind: Affine, A: c.floatAttr("alpha", 0.2), B: c.floatAttr("beta", 0.5)}
		return c.apply(c.apply(x, line), Activation{Kind: Clamp, B: 1})
	})
	unary("Gelu", func(c *call, x value) value {
		if c.choice("approximate", "none", "tanh") == "tanh" {
			return c.apply(x, Activation{Kind: GeluTanh})
		}
		return c.apply(x, Activation{Kind: Gelu})
	})
	unary("Relu", func(c *call, x value) value { return c.clamp(x, c.scalar(x.Type, 0), nil) })
	unary("Neg", negate)
	unary("Abs", func(c *call, x value) value {
		if x.Type.IsFloat() {
			return c.apply(x, Activation{Kind: Abs})
		}
		if x.Type.IsUnsigned() {
			return x
		}
		return c.where(c.binary(Less, x, c.scalar(x.Type, 0)), negate(c, x), x)
	})
	unary("Sign", func(c *call, x value) value {
		if x.Type.IsFloat() {
			return c.apply(x, Activation{Kind: Sign})
		}
		return c.cast(c.apply(c.cast(x, tensor.Float32), Activation{Kind: Sign}), x.Type)
	})
	unary("Not", func(c *call, x value) value { return c.binary(Equal, x, c.scalar(x.Type, 0)) })
	unary("IsNaN", func(c *call, x value) value { return c.binary(NotEqual, x, x) })
	define("Clip", 1, 3, clip)
}

func unary(name string, lower func(*call, value) value) {
	define(name, 1, 1, func(c *call) value { return lower(c, c.Inputs[0]) })
}

func (c *call) apply(x value, a Activation) value {
	if x.Type == tensor.Float64 {
		return c.emit(Function{a}, x.Type, x.Shape, x)
	}
	c.needFloat32(x)
	return c.emit(Elementwise{Then: Epilogue{a}}, x.Type, x.Shape, x)
}

func negate(c *call, x value) value { return c.binary(Mul, x, c.scalar(x.Type, -1)) }

func clip(c *call) value {
	x := c.Inputs[0]
	bound := func(attribute string, input int) value {
		if c.Attrs.Has(attribute) {
			return c.scalar(x.Type, float64(c.floatAttr(attribute, 0)))
		}
		if v := c.Input(input); v != nil {
			return c.reshape(v, nil)
		}
		return nil
	}
	return c.clamp(x, bound("min", 1), bound("max", 2))
}

// clamp takes scalar bounds, either of which may be nil.
func (c *call) clamp(x, low, high value) value {
	fixed, isFixed := Activation{Kind: Clamp, A: -infinity, B: infinity}, x.Type == tensor.Float32
	for bound, v := range map[*float32]value{&fixed.A: low, &fixed.B: high} {
		if v != nil {
			number, ok := scalarOf(v)
			*bound, isFixed = number, isFixed && ok
		}
	}
	if isFixed {
		return c.apply(x, fixed)
	}
	if low != nil {
		x = c.binary(Max, x, low)
	}
	if high != nil {
		x = c.binary(Min, x, high)
	}
	return x
}

// scalarOf returns a constant that can be an Activation's setting. A NaN cannot, since a clamp would ignore it.
func scalarOf(v value) (float32, bool) {
	if !v.IsConstant() || v.Type != tensor.Float32 || v.Shape.Count() != 1 {
		return 0, false
	}
	number := v.Floats()[0]
	return number, !isNaN(number)
}
