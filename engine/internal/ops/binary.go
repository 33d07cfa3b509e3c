package ops

import (
	"bytes"
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	for name, op := range map[string]Operation{
		"Add": Add, "Sub": Sub, "Mul": Mul, "Div": Div, "Equal": Equal, "Less": Less, "LessOrEqual": LessOrEqual,
		"And": Min, "Or": Max, "Xor": NotEqual,
	} {
		define(name, 2, 2, func(c *call) value { return c.binary(op, c.Inputs[0], c.Inputs[1]) })
	}
	for name, mirror := range map[string]Operation{"Greater": Less, "GreaterOrEqual": LessOrEqual} {
		define(name, 2, 2, func(c *call) value { return c.binary(mirror, c.Inputs[1], c.Inputs[0]) })
	}
	for name, op := range map[string]Operation{"Max": Max, "Min": Min, "Sum": Add} {
		define(name, 1, many, func(c *call) value { return c.across(op) })
	}
	define("Mean", 1, many, func(c *call) value {
		return c.binary(Div, c.across(Add), c.scalar(c.Inputs[0].Type, float64(len(c.Inputs))))
	})
	define("Mod", 2, 2, func(c *call) value {
		if c.flag("fmod") {
			return c.binary(FMod, c.Inputs[0], c.Inputs[1])
		}
		return c.binary(Mod, c.Inputs[0], c.Inputs[1])
	})
	define("Pow", 2, 2, power)
	define("PRelu", 2, 2, parametricRelu)
	define("Where", 3, 3, func(c *call) value { return c.where(c.Inputs[0], c.Inputs[1], c.Inputs[2]) })
}

// power computes in a type that holds both the base and the exponent.
func power(c *call) value {
	x, y := c.Inputs[0], c.Inputs[1]
	common := tensor.Int64
	switch {
	case x.Type == y.Type, x.Type.IsFloat() && holdsExactly(x.Type, y):
		common = x.Type
	case x.Type.IsFloat(), y.Type.IsFloat():
		common = tensor.Float64
	case y.Type == tensor.Uint64:
		common = tensor.Uint64
	}
	return c.cast(c.binary(Pow, c.cast(x, common), c.cast(y, common)), x.Type)
}

// holdsExactly reports whether v is one constant number that the type can hold.
func holdsExactly(t tensor.Type, v value) bool {
	return v.IsConstant() && v.Shape.Count() == 1 && bytes.Equal(v.As(t).As(v.Type).Data, v.Data)
}

// parametricRelu prefers Leak, which has vector kernels. That is right only for finite slopes.
func parametricRelu(c *call) value {
	x, slope := c.Inputs[0], c.Inputs[1]
	zero := c.scalar(x.Type, 0)
	isNotFinite := func(v float32) bool { return isNaN(v) || math.IsInf(float64(v), 0) }
	if slope.Type == tensor.Float32 && slope.IsConstant() && !slices.ContainsFunc(slope.Floats(), isNotFinite) {
		return c.binary(Leak, x, slope)
	}
	return c.where(c.binary(Less, x, zero), c.binary(Mul, x, slope), x)
}

func (c *call) across(op Operation) value {
	result := c.Inputs[0]
	for _, v := range c.Inputs[1:] {
		result = c.binary(op, result, v)
	}
	return result
}

func (c *call) broadcast(a, b shape) shape {
	s, err := tensor.Broadcast(a, b)
	c.must(err)
	return s
}

func (c *call) binary(op Operation, a, b value) value {
	c.need(a.Type == b.Type, "its inputs are %s and %s, but must be of one type", a.Type, b.Type)
	s, result := c.broadcast(a.Shape, b.Shape), a.Type
	if op >= Equal {
		result = tensor.Bool
	}
	if number, ok := scalarOf(b); ok && s.Equal(a.Shape) {
		if step, ok := withScalar(op, number); ok {
			return c.applyUnlessIdentity(a, step)
		}
	}
	if number, ok := scalarOf(a); ok && s.Equal(b.Shape) {
		if step, ok := withScalar(op, number); op == Sub {
			return c.apply(b, Activation{Kind: Affine, A: -1, B: number})
		} else if ok && op != Div && op != Pow && op != Leak {
			return c.applyUnlessIdentity(b, step)
		}
	}
	return c.emit(Elementwise{Op: op}, result, s, a, b)
}

func (c *call) applyUnlessIdentity(x value, step Activation) value {
	if step == (Activation{Kind: Affine, A: 1}) || step == (Activation{Kind: Divide, A: 1}) {
		return x
	}
	return c.apply(x, step)
}

// withScalar gives 'x op number' as a function of x, which can join another kernel's epilogue.
func withScalar(op Operation, number float32) (Activation, bool) {
	if (op == Mul || op == Div) && (number == 0 || math.IsInf(float64(number), 0)) {
		return Activation{}, false // a driver that knew the number would simplify away the NaNs and infinities
	}
	step, ok := map[Operation]Activation{
		Add: {Kind: Affine, A: 1, B: number}, Sub: {Kind: Affine, A: 1, B: -number}, Mul: {Kind: Affine, A: number},
		Div: {Kind: Divide, A: number}, Pow: {Kind: Power, A: number}, Leak: {Kind: LeakyRelu, A: number},
		Max: {Kind: Clamp, A: number, B: infinity}, Min: {Kind: Clamp, A: -infinity, B: number},
	}[op]
	return step, ok
}

func (c *call) where(condition, a, b value) value {
	c.need(condition.Type == tensor.Bool && a.Type == b.Type, "it cannot choose between %s and %s by %s", a.Type, b.Type, condition.Type)
	return c.emit(Elementwise{Op: Where}, a.Type, c.broadcast(condition.Shape, c.broadcast(a.Shape, b.Shape)), condition, a, b)
}
