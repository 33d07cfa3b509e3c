package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Binary combines two tensors element by element, with broadcasting. The
// operations are numbered as in shaders/elementwise.comp.
type Binary int

// The operations.
const (
	Add Binary = iota + 1
	Sub
	Mul
	Div
)

func binary(op Binary) func(*graph.Node) (graph.Kernel, tensor.Tensor, error) {
	return func(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
		a, b := n.Inputs[0], n.Inputs[1]
		if a.Type != b.Type {
			return failf("its inputs are %s and %s, but must be of one type", a.Type, b.Type)
		}
		// Integers are here for the arithmetic that exporters do on shapes.
		if a.Type != tensor.Int64 && a.Type != tensor.Int32 {
			if err := needFloat32(n); err != nil {
				return fail(err)
			}
		}
		shape, err := tensor.Broadcast(a.Shape, b.Shape)
		return op, tensor.Tensor{Type: a.Type, Shape: shape}, err
	}
}

// Run implements graph.Kernel.
func (op Binary) Run(in, out []tensor.Tensor) {
	switch out[0].Type {
	case tensor.Int64:
		combine(op, in, out[0], divideIntegers[int64])
	case tensor.Int32:
		combine(op, in, out[0], divideIntegers[int32])
	default:
		combine(op, in, out[0], func(a, b float32) float32 { return a / b })
	}
}

// divideIntegers gives 0 for a zero divisor, which ONNX leaves undefined.
func divideIntegers[T int32 | int64](a, b T) T {
	if b == 0 {
		return 0
	}
	return a / b
}

func combine[T tensor.Number](op Binary, in []tensor.Tensor, out tensor.Tensor, divide func(a, b T) T) {
	a, b, y := tensor.View[T](in[0].Data), tensor.View[T](in[1].Data), tensor.View[T](out.Data)
	rank := len(out.Shape)
	each(out.Shape, broadcastStrides(in[0].Shape, rank), broadcastStrides(in[1].Shape, rank), func(i, ia, ib int) {
		switch op {
		case Add:
			y[i] = a[ia] + b[ib]
		case Sub:
			y[i] = a[ia] - b[ib]
		case Mul:
			y[i] = a[ia] * b[ib]
		case Div:
			y[i] = divide(a[ia], b[ib])
		}
	})
}
