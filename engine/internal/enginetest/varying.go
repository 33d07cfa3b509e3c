package enginetest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

// Varying is a real model whose inputs have another size in each request.
type Varying struct {
	Name, Path string
	// Request draws sizes evenly, up to that share of the range that the model usually meets.
	Request func(r *rand.Rand, share float64) []tensor.Tensor
}

// Graph reads the model.
func (v Varying) Graph(t *testing.T) *graph.Graph {
	g, err := onnx.ReadFile(v.Path)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// VaryingModels lists PP-OCR's reader and finder, Silero's model for whole recordings, and MiniLM.
func VaryingModels(t *testing.T) []Varying {
	testenv.Shared(t, "images") // they are installed only where these are
	between := func(r *rand.Rand, share float64, least, most int) int {
		return least + r.IntN(int(share*float64(most-least))+1)
	}
	return []Varying{
		{"lines", testenv.Tool(t, "ocr/models/PP-OCRv6_rec_small.onnx"), func(r *rand.Rand, share float64) []tensor.Tensor {
			return []tensor.Tensor{noise(r, 1, 3, 48, between(r, share, 48, 1280))}
		}},
		{"photographs", testenv.Tool(t, "ocr/models/PP-OCRv6_det_small.onnx"), func(r *rand.Rand, share float64) []tensor.Tensor {
			return []tensor.Tensor{noise(r, 1, 3, 32*between(r, share, 4, 30), 32*between(r, max(share, 0.3), 4, 30))}
		}},
		{"sound", testenv.Tool(t, "silero/silero_vad/data/silero_vad_16k_sequence.onnx"), func(r *rand.Rand, share float64) []tensor.Tensor {
			return []tensor.Tensor{noise(r, between(r, share, 15, 940), 576), noise(r, 1, 1, 128), noise(r, 1, 1, 128)}
		}},
		{"sentences", testenv.Tool(t, "models/minilm/model.onnx"), func(r *rand.Rand, share float64) []tensor.Tensor {
			length := between(r, share, 4, 256)
			ones := tensor.Of(tensor.Int64, tensor.Shape{1, length}, slices.Repeat([]int64{1}, length)...)
			return []tensor.Tensor{ones, ones, ones}
		}},
	}
}

func noise(r *rand.Rand, shape ...int) tensor.Tensor {
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Floats() {
		t.Floats()[i] = 2*r.Float32() - 1
	}
	return t
}

// RewrittenWeights has each kind of weight that planning makes anew, two of them from one source.
func RewrittenWeights() *Model {
	const channels = 48
	m := New(1)
	whole := func(shape ...int) *graph.Value {
		return m.Op("Cast", graph.Attrs{"to": tensor.Int8.ONNX()}, m.Random(-100, 100, shape...))
	}
	scale := m.Random(0.001, 0.002)
	shared := m.Random(-0.1, 0.1, channels, channels, 3, 3)
	x := m.Input(1, channels, 4, 4)
	for range 2 {
		x = m.BatchNorm(m.Op("Conv", graph.Attrs{"auto_pad": "SAME_UPPER"}, x, shared))
	}
	x = m.BatchNorm(m.Conv(x, channels, 5, graph.Attrs{"group": channels}))
	x = m.BatchNorm(m.Op("ConvTranspose", graph.Attrs{"strides": []int{2, 2}}, x, m.Random(-0.1, 0.1, channels, channels, 2, 2)))
	step := m.Random(0.01, 0.02)
	x = m.Op("DequantizeLinear", nil, m.Op("QuantizeLinear", nil, x, step), step)
	x = m.Op("Conv", nil, x, m.Op("DequantizeLinear", nil, whole(channels, channels, 1, 1), scale))
	x = m.Op("Transpose", graph.Attrs{"perm": []int{0, 2, 3, 1}}, x)
	x = m.Op("MatMul", nil, x, m.Op("DequantizeLinear", nil, whole(channels, 2000), scale))
	return m.Output(m.Op("PRelu", nil, m.Op("Add", nil, x, m.Op("Neg", nil, m.Random(-1, 1, 2000))), m.Op("Mul", nil, m.Random(0, 1, 2000), scale)))
}
