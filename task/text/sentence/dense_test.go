package sentence

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"edged/release/manifest"
)

func safetensors(header string, values any) []byte {
	data := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	data = append(data, header...)
	data, _ = binary.Append(data, binary.LittleEndian, values) // numbers always encode
	return data
}

// biased holds the matrix [[1 2] [0 -1]] after the bias [0.5 1].
var biased = safetensors(`{"__metadata__": {"format": "pt"}, "linear.bias": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]},
	"linear.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [8, 24]}}`, []float32{0.5, 1, 1, 2, 0, -1})

func matrix(dtype, shape, offsets string, values any) []byte {
	return safetensors(fmt.Sprintf(`{"linear.weight": {"dtype": %q, "shape": %s, "data_offsets": %s}}`, dtype, shape, offsets), values)
}

func TestADenseLayerGivesWhatPyTorchDoes(t *testing.T) {
	for _, c := range []struct {
		file             []byte
		activation, want string
	}{
		{biased, "none", "[1.5000 -1.0000]"},
		{biased, "tanh", "[0.9051 -0.7616]"},
		{biased, "relu", "[1.5000 0.0000]"},
		{biased, "gelu", "[1.3998 -0.1587]"},
		{biased, "sigmoid", "[0.8176 0.2689]"},
		{matrix("F16", "[1, 2]", "[0, 4]", []uint16{0x3c00, 0xc000}), "none", "[-7.0000]"},
		{matrix("BF16", "[1, 2]", "[0, 4]", []uint16{0x3f80, 0xc000}), "none", "[-7.0000]"},

		{matrix("F32", "[2, 1]", "[0, 8]", []float32{1, 2}), "none", "takes 1 numbers, but gets 2"},
		{matrix("I8", "[1, 2]", "[0, 2]", []int8{1, 2}), "none", `its type is "I8"`},
		{matrix("F32", "[2]", "[0, 8]", []float32{1, 2}), "none", "no matrix named linear.weight"},
		{biased[:len(biased)-1], "none", "does not fit its shape"},
		{[]byte("version https://git-lfs.github.com/spec/v1"), "none", "copy it again"},
	} {
		var vector []float64
		layer, err := ReadDense(files{"w": string(c.file)}.write(t), manifest.Dense{Weights: "w", Activation: c.activation})
		if err == nil {
			vector, err = layer.Apply([]float64{-3, 2})
		}
		if got := fmt.Sprintf("%.4f %v", vector, err); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzDense(f *testing.F) {
	f.Add(biased)
	f.Add(matrix("BF16", "[1, 2]", "[0, 4]", []uint16{1, 2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		layer, err := parseDense(data)
		if err != nil {
			return
		}
		vector, err := layer.Apply(make([]float64, layer.inputs))
		if err != nil || len(vector) != layer.outputs || len(layer.weights) > len(data) {
			t.Errorf("got %d numbers of %d, from %d weights: %v", len(vector), layer.outputs, len(layer.weights), err)
		}
	})
}
