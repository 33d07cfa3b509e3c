// Package testmodel writes tiny ONNX models and releases for the agent's tests.
package testmodel

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine"
)

// Node is one operator with one output.
type Node struct {
	Op, Output string
	Inputs     []string
}

// Graph returns a float32 model with the input "x", where -1 leaves a size open.
// Every node's result is an output.
func Graph(shape []int, nodes ...Node) string {
	graph := field(11, value("x", shape))
	for _, n := range nodes {
		node := field(4, []byte(n.Op))
		for _, input := range n.Inputs {
			node = append(node, field(1, []byte(input))...)
		}
		graph = slices.Concat(graph, field(1, node, field(2, []byte(n.Output))), field(12, value(n.Output, nil)))
	}
	return model(graph)
}

func model(graph []byte) string {
	return string(slices.Concat(number(1, 8), field(8, number(2, 17)), field(7, graph)))
}

// NamesWeights, appended to a model, makes it name w.bin as a tensor with external weights would.
const NamesWeights = "\x72\x11\x0a\x08location\x12\x05w.bin"

// Binary returns a model that computes y = x op x.
func Binary(op string, shape ...int) string { return Graph(shape, Node{op, "y", []string{"x", "x"}}) }

// Colour returns a classifier whose three scores are the means of an image's channels.
func Colour(side int) string {
	return Graph([]int{1, 3, side, side}, Node{"GlobalAveragePool", "y", []string{"x"}})
}

func value(name string, shape []int) []byte { return typedValue(name, 1, shape) }

func typedValue(name string, element int, shape []int) []byte {
	tensorType := number(1, element)
	var dims []byte
	for _, size := range shape {
		if size < 0 {
			dims = append(dims, field(1, field(2, []byte("open")))...)
		} else {
			dims = append(dims, field(1, number(1, size))...)
		}
	}
	if shape != nil {
		tensorType = append(tensorType, field(2, dims)...)
	}
	return append(field(1, []byte(name)), field(2, field(1, tensorType))...)
}

func field(tag protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, tag, protowire.BytesType), slices.Concat(parts...))
}

func number(tag protowire.Number, n int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, tag, protowire.VarintType), uint64(n))
}

// Vector returns a float32 tensor of rank one.
func Vector(values ...float32) engine.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // floats always encode
	return engine.Tensor{Type: engine.Float32, Shape: []int{len(values)}, Data: data}
}

// Write saves content at path, creating its folder, and returns path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Release writes a ladder into dir, with variants named a, b and so on, and
// returns dir. The model is named after dir; settings starts its model.toml.
func Release(t testing.TB, dir, settings string, models ...string) string {
	t.Helper()
	text := "name = '" + filepath.Base(dir) + "'\n" + settings
	for i, model := range models {
		file := string(rune('a'+i)) + ".onnx"
		Write(t, filepath.Join(dir, file), model)
		text += "\n[[variant]]\nfile = '" + file + "'"
	}
	Write(t, filepath.Join(dir, "model.toml"), text)
	return dir
}
