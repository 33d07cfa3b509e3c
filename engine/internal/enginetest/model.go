// Package enginetest builds graphs for the engine's tests and checks back ends against the reference.
package enginetest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Model is a graph under construction, with seeded weights and inputs.
type Model struct {
	graph.Graph
	Feed   []tensor.Tensor // one for each input
	random *rand.Rand
	names  int
}

// New starts an empty model.
func New(seed uint64) *Model { return &Model{random: rand.New(rand.NewPCG(seed, 0))} }

func (m *Model) value(t tensor.Tensor) *graph.Value {
	m.names++
	return &graph.Value{Name: fmt.Sprint("v", m.names), Tensor: t}
}

// Random returns a constant whose elements are spread evenly from low to high.
func (m *Model) Random(low, high float32, shape ...int) *graph.Value {
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Floats() {
		t.Floats()[i] = low + (high-low)*m.random.Float32()
	}
	return m.value(t)
}

// Ints returns a constant list.
func (m *Model) Ints(values ...int64) *graph.Value {
	return m.value(tensor.Of(tensor.Int64, tensor.Shape{len(values)}, values...))
}

// Input adds an input, and a random tensor to feed it.
func (m *Model) Input(shape ...int) *graph.Value {
	v := m.Random(-1, 1, shape...)
	m.Inputs, m.Feed = append(m.Inputs, v), append(m.Feed, v.Tensor)
	v.Data = nil
	return v
}

// Op adds a node. Its result has a shape at once, if the node is valid, for the next layer to build on.
func (m *Model) Op(op string, attrs graph.Attrs, inputs ...*graph.Value) *graph.Value {
	result := m.value(tensor.Tensor{})
	n := graph.Node{Op: op, Opset: 13, Attrs: attrs, Inputs: inputs, Outputs: []*graph.Value{result}}
	m.Nodes = append(m.Nodes, &n)
	if ops.Check(&n) != nil || len(ops.Awaits(&n)) > 0 {
		return result
	}
	// Tests of bad models see the error when they load them.
	if outputs, err := (&ops.Builder{Budget: 1 << 26}).Lower(&n); err == nil {
		result.Type, result.Shape = outputs[0].Type, outputs[0].Shape
	}
	return result
}

// Conv adds a square convolution with a bias, padded to keep the size unless attrs say otherwise.
func (m *Model) Conv(x *graph.Value, channels, size int, attrs graph.Attrs) *graph.Value {
	if attrs == nil {
		attrs = graph.Attrs{}
	}
	if !attrs.Has("pads") {
		attrs["auto_pad"] = "SAME_UPPER"
	}
	inputs := x.Shape[1] / graph.Attr(&graph.Node{Attrs: attrs}, "group", 1)
	bound := float32(math.Sqrt(3 / float64(inputs*size*size))) // keeps the variance steady
	return m.Op("Conv", attrs, x, m.Random(-bound, bound, channels, inputs, size, size), m.Random(-0.5, 0.5, channels))
}

// BatchNorm adds a batch normalisation with random statistics.
func (m *Model) BatchNorm(x *graph.Value) *graph.Value {
	c := x.Shape[1]
	return m.Op("BatchNormalization", nil, x, m.Random(0.5, 1.5, c), m.Random(-1, 1, c), m.Random(-1, 1, c), m.Random(0.5, 2, c))
}

// Output marks the graph's results.
func (m *Model) Output(values ...*graph.Value) *Model {
	m.Outputs = append(m.Outputs, values...)
	return m
}
