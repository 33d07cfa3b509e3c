package synthetic

import (
	"math"
	"math/rand/v2"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

const opset = 17

// builder adds each layer to an ONNX graph, and works out the layer's result for the example as it goes.
type builder struct {
	format string
	// answered is false when only the graph is wanted, and the convolutions then give zeros.
	answered bool
	random   *rand.Rand
	graph    graph.Graph
	example  Example
}

// value is a tensor of the graph, and what it holds for the example.
type value struct {
	node  *graph.Value
	shape []int
	data  []float32
}

// uniform draws numbers from low to high that fp16 holds exactly.
func uniform(random *rand.Rand, count int, low, high float32) []float32 {
	const steps = 256
	numbers := make([]float32, count)
	for i := range numbers {
		numbers[i] = low + (high-low)*float32(random.IntN(steps+1))/steps
	}
	return numbers
}

func constant[T tensor.Number](kind tensor.Type, shape tensor.Shape, numbers ...T) *graph.Value {
	return &graph.Value{Tensor: tensor.Of(kind, shape, numbers...)}
}

func scalar(number float32) *graph.Value { return constant(tensor.Float32, tensor.Shape{}, number) }

func (b *builder) op(name string, attrs graph.Attrs, inputs ...*graph.Value) *graph.Value {
	result := &graph.Value{Name: name}
	b.graph.Nodes = append(b.graph.Nodes, &graph.Node{Op: name, Opset: opset, Attrs: attrs, Inputs: inputs, Outputs: []*graph.Value{result}})
	return result
}

func (b *builder) input(shape ...int) value {
	node := &graph.Value{Name: "input", Tensor: tensor.Tensor{Type: tensor.Float32, Shape: shape}}
	b.graph.Inputs = append(b.graph.Inputs, node)
	b.example.Input = uniform(b.random, node.Shape.Count(), -2, 2)
	return value{node, shape, b.example.Input}
}

// stored adds float weights, in the form that compress.Halve gives them if the format is fp16.
func (b *builder) stored(numbers []float32, shape ...int) *graph.Value {
	weights := constant(tensor.Float32, shape, numbers...)
	if b.format != "fp16" {
		return weights
	}
	return b.op("Cast", graph.Attrs{"to": tensor.Float32.ONNX()}, &graph.Value{Tensor: weights.As(tensor.Float16)})
}

// matrix is weights with a row for each output. Each is a byte times its row's scale, which has
// three significant bits. So fp32, fp16 and int8 hold the very same numbers, and share one answer.
type matrix struct {
	codes           []int8
	scales, numbers []float32
}

// draw makes weights that multiply the mean square of their input by about gain.
func (b *builder) draw(outputs, inputs int, gain float64) (m matrix) {
	const most = 127
	for range outputs {
		wanted := math.Sqrt(3*gain/float64(inputs)) / most * (0.8 + 0.4*b.random.Float64())
		fraction, exponent := math.Frexp(wanted)
		scale := float32(math.Ldexp(math.Round(8*fraction)/8, exponent))
		m.scales = append(m.scales, scale)
		for range inputs {
			code := int8(b.random.IntN(2*most+1) - most)
			m.codes = append(m.codes, code)
			m.numbers = append(m.numbers, float32(code)*scale)
		}
	}
	return m
}

// weights adds a layer's weights, in the form that compress.Quantize gives them if the format is int8.
func (b *builder) weights(m matrix, outputAxis int, shape ...int) *graph.Value {
	if b.format != "int8" {
		return b.stored(m.numbers, shape...)
	}
	outputs := tensor.Shape{len(m.scales)}
	return b.op("DequantizeLinear", graph.Attrs{"axis": outputAxis}, constant(tensor.Int8, shape, m.codes...),
		constant(tensor.Float32, outputs, m.scales...), &graph.Value{Tensor: tensor.New(tensor.Int8, outputs)})
}

// round has an int8 model round x to bytes, in the range that it has for the example.
func (b *builder) round(x value) value {
	if b.format != "int8" {
		return x
	}
	low, high := min(slices.Min(x.data), 0), max(slices.Max(x.data), 0)
	size := (high - low) / 255
	step := scalar(size)
	zero := constant(tensor.Int8, tensor.Shape{}, int8(math.Round(float64(-low/size))-128))
	x.node = b.op("DequantizeLinear", nil, b.op("QuantizeLinear", nil, x.node, step, zero), step, zero)
	return x
}

func transposed[T any](x []T, rows int) []T {
	columns := len(x) / rows
	y := make([]T, len(x))
	for i, v := range x {
		y[i%columns*rows+i/columns] = v
	}
	return y
}
