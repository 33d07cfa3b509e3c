package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

var infinity = float32(math.Inf(1))

// ActivationKind numbers the functions as shaders/activation.glsl does.
type ActivationKind int

// The functions that an Activation can apply.
const (
	Linear ActivationKind = iota
	Clamp
	Sigmoid
	Exp
)

// Activation applies a function to each element, alone or at the end of another kernel.
type Activation struct {
	Kind     ActivationKind
	Min, Max float32 // Clamp's bounds
}

// Apply returns the function's value at x.
func (a Activation) Apply(x float32) float32 {
	switch a.Kind {
	case Clamp:
		return min(max(x, a.Min), a.Max)
	case Sigmoid:
		return float32(1 / (1 + math.Exp(-float64(x))))
	case Exp:
		return float32(math.Exp(float64(x)))
	default:
		return x
	}
}

// Run implements graph.Kernel.
func (a Activation) Run(in, out []tensor.Tensor) {
	y := out[0].Floats()
	for i, x := range in[0].Floats() {
		y[i] = a.Apply(x)
	}
}

func unary(a Activation) func(*graph.Node) (graph.Kernel, tensor.Tensor, error) {
	return func(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
		return a, n.Inputs[0].Tensor, needFloat32(n)
	}
}

func clip(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	bounds := []float32{graph.Attr(n, "min", -infinity), graph.Attr(n, "max", infinity)}
	for i := range bounds {
		given, err := setting(n, i+1, tensor.Float32)
		if err != nil {
			return fail(err)
		}
		copy(bounds[i:i+1], given.Floats())
	}
	return unary(Activation{Kind: Clamp, Min: bounds[0], Max: bounds[1]})(n)
}
