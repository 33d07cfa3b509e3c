package ops

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

var infinity = float32(math.Inf(1))

// ActivationKind numbers the functions as shaders/epilogue.glsl does.
type ActivationKind int

// The functions that an Activation can apply to x.
const (
	Residual  ActivationKind = iota + 1 // x + the kernel's residual input
	Clamp                               // to between A and B
	Affine                              // A*x + B
	Divide                              // x / A
	Quantize                            // x / A, rounded and clamped to between B and C
	Power                               // x to the A
	LeakyRelu                           // with slope A
	Elu                                 // with scale A
	Sigmoid
	Tanh
	Softplus
	SiLU
	HardSwish
	Mish
	Gelu
	GeluTanh
	Erf
	Exp
	Log
	Sqrt
	Reciprocal
	Abs
	Sign
	Floor
	Ceil
	Round
	Sin
	Cos
	Truncate
)

// Activation is a function of one element.
type Activation struct {
	Kind    ActivationKind
	A, B, C float32
}

func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// exp, log and pow cover the ends of float64's range, where the standard library's assembly does not.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

func pow(x, y float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Pow(x*0x1p54, y) * math.Pow(0x1p-54, y)
	}
	return math.Pow(x, y)
}

func sign(x float64) float64 {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return x
}

var functions = [...]func(float64) float64{
	Sigmoid: sigmoid, Tanh: math.Tanh, Softplus: softplus, Erf: math.Erf, Exp: exp, Log: log, Sqrt: math.Sqrt,
	Abs: math.Abs, Floor: math.Floor, Ceil: math.Ceil, Round: math.RoundToEven, Sin: math.Sin, Cos: math.Cos, Truncate: math.Trunc,
	SiLU:       func(x float64) float64 { return x * sigmoid(x) },
	HardSwish:  func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) },
	Mish:       func(x float64) float64 { return x * math.Tanh(softplus(x)) },
	Gelu:       func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 },
	GeluTanh:   func(x float64) float64 { return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2 },
	Reciprocal: func(x float64) float64 { return 1 / x },
	Sign:       sign,
}

// Apply returns the function's value at x.
func (a Activation) Apply(x float32) float32 {
	switch a.Kind {
	case Clamp:
		return min(max(x, a.A), a.B)
	case Affine:
		return a.A*x + a.B
	case Divide:
		return x / a.A
	case Quantize:
		return min(max(float32(math.RoundToEven(float64(x/a.A))), a.B), a.C)
	case Power:
		return float32(math.Pow(float64(x), float64(a.A)))
	case LeakyRelu:
		return max(x, 0) + a.A*min(x, 0)
	case Elu:
		return max(x, 0) + a.A*float32(math.Expm1(float64(min(x, 0))))
	}
	return float32(functions[a.Kind](float64(x)))
}

// Function is an Activation of float64 elements. As a kernel of its own, it joins no epilogue and reaches no GPU.
type Function struct{ Activation }

// Run implements graph.Kernel.
func (f Function) Run(in, out []tensor.Tensor) {
	y := tensor.View[float64](out[0].Data)
	for i, x := range tensor.View[float64](in[0].Data) {
		y[i] = f.at(x)
	}
}

func (f Function) at(x float64) float64 {
	a, b := float64(f.A), float64(f.B)
	switch f.Kind {
	case Clamp:
		return min(max(x, a), b)
	case Affine:
		return a*x + b
	case Power:
		return pow(x, a)
	case LeakyRelu:
		return max(x, 0) + a*min(x, 0)
	case Elu:
		return max(x, 0) + a*math.Expm1(min(x, 0))
	}
	return functions[f.Kind](x)
}

// Epilogue is what a kernel does to each element of its result before storing it.
type Epilogue []Activation

// MaxEpilogue is the most steps that the passes put in one: enough for a quantised residual block.
const MaxEpilogue = 6

// Apply runs the steps on x.
func (e Epilogue) Apply(x, residual float32) float32 {
	for _, step := range e {
		if step.Kind == Residual {
			x += residual
		} else {
			x = step.Apply(x)
		}
	}
	return x
}

// Then returns e followed by more, without the shifts by a zero point that undo each other.
func (e Epilogue) Then(more ...Activation) Epilogue {
	e = slices.Clone(e)
	for _, step := range more {
		if last := len(e) - 1; last >= 0 && step.undoes(e[last]) {
			e = e[:last]
		} else {
			e = append(e, step)
		}
	}
	return e
}

// undoes leaves out shifts beyond any zero point: models add and subtract a large number in order to round.
func (a Activation) undoes(earlier Activation) bool {
	isSmallShift := a.Kind == Affine && a.A == 1 && max(a.B, -a.B) <= math.MaxUint16
	return isSmallShift && earlier == Activation{Kind: Affine, A: 1, B: -a.B}
}
