package enginetest

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// These spell layers out as PyTorch's exporters do.

// Scalar returns a constant with no axes.
func (m *Model) Scalar(v float32) *graph.Value { return m.value(tensor.Of(tensor.Float32, nil, v)) }

// Floats returns a constant list.
func (m *Model) Floats(values ...float32) *graph.Value {
	return m.value(tensor.Of(tensor.Float32, tensor.Shape{len(values)}, values...))
}

// Reshape adds a Reshape.
func (m *Model) Reshape(x *graph.Value, shape ...int) *graph.Value {
	var sizes []int64
	for _, size := range shape {
		sizes = append(sizes, int64(size))
	}
	return m.Op("Reshape", nil, x, m.Ints(sizes...))
}

// Transpose adds a Transpose.
func (m *Model) Transpose(x *graph.Value, order ...int) *graph.Value {
	return m.Op("Transpose", graph.Attrs{"perm": order}, x)
}

// Narrow adds a Slice of one axis.
func (m *Model) Narrow(x *graph.Value, axis, start, end int) *graph.Value {
	return m.Op("Slice", nil, x, m.Ints(int64(start)), m.Ints(int64(end)), m.Ints(int64(axis)))
}

// Dense adds a fully connected layer on the last axis.
func (m *Model) Dense(x *graph.Value, outputs int) *graph.Value {
	inputs := x.Shape[len(x.Shape)-1]
	bound := float32(math.Sqrt(3 / float64(inputs)))
	return m.Op("Add", nil, m.Random(-0.5, 0.5, outputs), m.Op("MatMul", nil, x, m.Random(-bound, bound, inputs, outputs)))
}

// LayerNorm adds the decomposed form.
func (m *Model) LayerNorm(x *graph.Value) *graph.Value {
	last, width := graph.Attrs{"axes": []int{-1}}, x.Shape[len(x.Shape)-1]
	centred := m.Op("Sub", nil, x, m.Op("ReduceMean", last, x))
	variance := m.Op("ReduceMean", last, m.Op("Pow", nil, centred, m.Scalar(2)))
	y := m.Op("Div", nil, centred, m.Op("Sqrt", nil, m.Op("Add", nil, variance, m.Scalar(0.01))))
	return m.Op("Add", nil, m.Op("Mul", nil, y, m.Random(0.5, 1.5, width)), m.Random(-1, 1, width))
}

// Gelu adds the decomposed form.
func (m *Model) Gelu(x *graph.Value) *graph.Value {
	gate := m.Op("Add", nil, m.Op("Erf", nil, m.Op("Div", nil, x, m.Scalar(math.Sqrt2))), m.Scalar(1))
	return m.Op("Mul", nil, m.Op("Mul", nil, x, gate), m.Scalar(0.5))
}

// SiLU adds the decomposed form.
func (m *Model) SiLU(x *graph.Value) *graph.Value {
	return m.Op("Mul", nil, x, m.Op("Sigmoid", nil, x))
}

// SelfAttention takes [batch, tokens, width], and a mask to add or nil.
func (m *Model) SelfAttention(x *graph.Value, heads, depth int, mask *graph.Value) *graph.Value {
	batch, tokens := x.Shape[0], x.Shape[1]
	project := func(order ...int) *graph.Value {
		return m.Transpose(m.Reshape(m.Dense(x, heads*depth), batch, tokens, heads, depth), order...)
	}
	scores := m.Op("Div", nil, m.Op("MatMul", nil, project(0, 2, 1, 3), project(0, 2, 3, 1)), m.Scalar(float32(math.Sqrt(float64(depth)))))
	if mask != nil {
		scores = m.Op("Add", nil, scores, mask)
	}
	mixed := m.Op("MatMul", nil, m.Op("Softmax", graph.Attrs{"axis": -1}, scores), project(0, 2, 1, 3))
	return m.Dense(m.Reshape(m.Transpose(mixed, 0, 2, 1, 3), batch, tokens, heads*depth), x.Shape[2])
}

// Requantize adds a QuantizeLinear to uint8 and its DequantizeLinear.
func (m *Model) Requantize(x *graph.Value, step float32, zeroPoint uint8) *graph.Value {
	scale, zero := m.Scalar(step), m.value(tensor.Of(tensor.Uint8, nil, zeroPoint))
	return m.Op("DequantizeLinear", nil, m.Op("QuantizeLinear", nil, x, scale, zero), scale, zero)
}

// QuantizedConv adds a square convolution, padded to keep the size, whose weights are int8 with a scale for each channel.
func (m *Model) QuantizedConv(x *graph.Value, channels, size, stride int) *graph.Value {
	step := float32(math.Sqrt(3/float64(x.Shape[1]*size*size)) / 127)
	bytes := m.value(m.Random(-127.9, 127.9, channels, x.Shape[1], size, size).As(tensor.Int8))
	weights := m.Op("DequantizeLinear", graph.Attrs{"axis": 0}, bytes, m.Random(step/2, step, channels))
	return m.Op("Conv", graph.Attrs{"auto_pad": "SAME_UPPER", "strides": []int{stride, stride}}, x, weights, m.Random(-0.5, 0.5, channels))
}

// Stack is a model of so many small convolutions.
func Stack(seed uint64, layers int) *Model {
	m := New(seed)
	x := m.Input(1, 4, 6, 6)
	for range layers {
		x = m.Conv(x, 4, 1, nil)
	}
	return m.Output(x)
}
