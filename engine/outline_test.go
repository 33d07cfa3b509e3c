package engine

import (
	"fmt"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func TestAnOutlineSeesThroughWhatKeepsAValuesMeaning(t *testing.T) {
	m := enginetest.New(1)
	x := m.Input(1, 4)
	step := m.Random(0.01, 0.02)
	zero := &graph.Value{Name: "zero", Tensor: tensor.Of(tensor.Uint8, tensor.Shape{}, uint8(0))}
	quantised := func(v *graph.Value) *graph.Value {
		return m.Op("DequantizeLinear", nil, m.Op("QuantizeLinear", nil, v, step, zero), step, zero)
	}
	logits := m.Op("Add", nil, quantised(m.Random(-1, 1, 4)), quantised(m.Op("MatMul", nil, x, m.Random(-1, 1, 4, 4))))
	softmax := m.Op("Softmax", nil, logits)
	sigmoid := m.Op("Sigmoid", nil, logits)
	integers := m.Op("com.microsoft.QLinearSigmoid", nil, m.Op("QuantizeLinear", nil, logits, step, zero), step, zero, step, zero)
	m.Output(
		logits,
		m.Op("Reshape", nil, quantised(softmax), m.Ints(4)),
		m.Op("DequantizeLinear", nil, integers, step, zero),
		m.Op("Concat", graph.Attrs{"axis": 1}, sigmoid, m.Random(0, 1, 1, 2), logits, sigmoid),
		m.Op("Add", nil, softmax, m.Random(1, 2, 4)),
		m.Op("Identity", nil, x),
	)
	outline, err := ReadOutline(m.File(t))
	const want = "[[MatMul] [Softmax] [Sigmoid] [MatMul Sigmoid] [Add] [Input]]"
	if got := fmt.Sprint(outline.Producers); err != nil || got != want || len(outline.Outputs) != 6 {
		t.Errorf("got %s for %q, %v; want %s", got, outline.Outputs, err, want)
	}
}

func TestAnOutlineShowsHowTheGraphScalesItsImage(t *testing.T) {
	type layers = func(m *enginetest.Model, x *graph.Value) *graph.Value
	for want, first := range map[string]layers{
		"{1 0}": func(m *enginetest.Model, x *graph.Value) *graph.Value { return m.Op("Mul", nil, x, x) },
		"{0.0078 -1}": func(m *enginetest.Model, x *graph.Value) *graph.Value {
			return m.Op("Add", nil, m.Op("Mul", nil, m.Scalar(1/127.5), m.Transpose(x, 0, 2, 1, 3)), m.Scalar(-1))
		},
		"{4 -2}": func(m *enginetest.Model, x *graph.Value) *graph.Value {
			return m.Op("Div", nil, m.Op("Sub", nil, x, m.Floats(0.4, 0.5, 0.6)), m.Scalar(0.25))
		},
	} {
		m := enginetest.New(1)
		m.Output(m.Op("Mul", nil, m.Op("Relu", nil, first(m, m.Input(1, 2, 2, 3))), m.Scalar(7)))
		outline, err := ReadOutline(m.File(t))
		if got := fmt.Sprintf("%.2g", outline.Scaling); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
