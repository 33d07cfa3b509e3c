package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

// Operation numbers the ways to combine elements as shaders/elementwise.comp does.
type Operation int

// The operations. Those from Equal on give booleans.
const (
	Copy  Operation = iota // of one input
	Where                  // of a condition and two choices
	Add
	Sub
	Mul
	Div
	Max
	Min
	Pow
	Mod  // with the divisor's sign
	FMod // with the dividend's
	Leak // max(a, 0) + b*min(a, 0), of float32s
	Equal
	NotEqual
	Less
	LessOrEqual
)

// Elementwise combines its inputs element by element, with broadcasting. Only float32 results have an epilogue.
type Elementwise struct {
	Op   Operation
	Then Epilogue
}

// Run implements graph.Kernel.
func (e Elementwise) Run(in, out []tensor.Tensor) {
	switch e.Op {
	case Copy:
		copy(out[0].Data, in[0].Data)
	case Where:
		choose(in, out[0])
	default:
		byType(in[0].Type, combine[float32], combine[float64], combine[int64], combine[uint64])(e.Op, in, out[0])
	}
	if len(e.Then) > 0 {
		y := out[0].Floats()
		for i, x := range y {
			y[i] = e.Then.Apply(x, 0)
		}
	}
}

func choose(in []tensor.Tensor, out tensor.Tensor) {
	rank, size := len(out.Shape), out.Type.Size()
	for side, x := range in[1:] {
		each(out.Shape, broadcastStrides(in[0].Shape, rank), broadcastStrides(x.Shape, rank), func(i, condition, from int) {
			if (in[0].Data[condition] == 0) == (side == 1) {
				copy(out.Data[i*size:][:size], x.Data[from*size:])
			}
		})
	}
}

func combine[T wide](op Operation, in []tensor.Tensor, out tensor.Tensor) {
	a, b, rank, f := widened[T](in[0]), widened[T](in[1]), len(out.Shape), operation[T](op)
	fill(out, func(y []T) {
		each(out.Shape, broadcastStrides(in[0].Shape, rank), broadcastStrides(in[1].Shape, rank), func(i, ia, ib int) { y[i] = f(a[ia], b[ib]) })
	})
}

// operation gives 0 for an integer divided by zero, which ONNX leaves undefined.
func operation[T wide](op Operation) func(a, b T) T {
	whole := !tensor.TypeOf[T]().IsFloat()
	truth := func(holds bool) T {
		if holds {
			return 1
		}
		return 0
	}
	remainder := func(a, b T) T {
		if !whole {
			return T(math.Mod(float64(a), float64(b)))
		} else if b == 0 {
			return 0
		}
		return a - a/b*b
	}
	switch op {
	case Add:
		return func(a, b T) T { return a + b }
	case Sub:
		return func(a, b T) T { return a - b }
	case Mul:
		return func(a, b T) T { return a * b }
	case Div:
		return func(a, b T) T {
			if whole && b == 0 {
				return 0
			}
			return a / b
		}
	case Max:
		return func(a, b T) T { return max(a, b) }
	case Min:
		return func(a, b T) T { return min(a, b) }
	case Pow:
		return func(a, b T) T {
			switch {
			case !whole:
				return T(pow(float64(a), float64(b)))
			case b < 0 && a != 1 && a+1 != 0:
				return 0 // a fraction, which is cut off
			}
			return T(wholePower(uint64(a), uint64(b)))
		}
	case Mod:
		return func(a, b T) T {
			r := remainder(a, b)
			if r != 0 && (r < 0) != (b < 0) {
				return r + b
			}
			return r
		}
	case FMod:
		return remainder
	case Leak:
		return func(a, b T) T { return max(a, 0) + b*min(a, 0) }
	case Equal:
		return func(a, b T) T { return truth(a == b) }
	case NotEqual:
		return func(a, b T) T { return truth(a != b) }
	case Less:
		return func(a, b T) T { return truth(a < b) }
	default:
		return func(a, b T) T { return truth(a <= b) }
	}
}

// wholePower wraps round, so it serves signed numbers too.
func wholePower(base, exponent uint64) uint64 {
	result := uint64(1)
	for ; exponent > 0; base, exponent = base*base, exponent/2 {
		if exponent%2 == 1 {
			result *= base
		}
	}
	return result
}
