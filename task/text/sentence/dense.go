package sentence

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/x448/float16"

	"edged/internal/plaintext"
	"edged/release/manifest"
)

const maxDenseBytes = 64 << 20

// Dense is a linear layer and its activation.
type Dense struct {
	inputs, outputs int
	weights, bias   []float32
	activation      string
}

// ReadDense loads a layer of the release in dir.
func ReadDense(dir string, layer manifest.Dense) (*Dense, error) {
	path := filepath.Join(dir, layer.Weights)
	data, err := plaintext.ReadFile(path, maxDenseBytes)
	if err != nil {
		return nil, err
	}
	d, err := parseDense(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not the safetensors file of a Dense module (%w): copy it again from the model's repository", path, err)
	}
	d.activation = layer.Activation
	return d, nil
}

// storedTensor is an entry in a safetensors header.
type storedTensor struct {
	Type    string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

func parseDense(data []byte) (*Dense, error) {
	const sizeBytes = 8
	if len(data) < sizeBytes || binary.LittleEndian.Uint64(data) > uint64(len(data)-sizeBytes) {
		return nil, errors.New("its header is cut short")
	}
	end := sizeBytes + int(binary.LittleEndian.Uint64(data))
	var header struct {
		Weights storedTensor  `json:"linear.weight"`
		Bias    *storedTensor `json:"linear.bias"`
	}
	if err := json.Unmarshal(data[sizeBytes:end], &header); err != nil {
		return nil, err
	}
	shape := header.Weights.Shape
	if len(shape) != 2 || min(shape[0], shape[1]) < 1 || max(shape[0], shape[1]) > len(data) {
		return nil, errors.New("it has no matrix named linear.weight")
	}
	weights, err := header.Weights.values(data[end:], shape[0]*shape[1])
	if err != nil {
		return nil, err
	}
	d := &Dense{outputs: shape[0], inputs: shape[1], weights: weights, bias: make([]float32, shape[0])}
	if header.Bias != nil {
		d.bias, err = header.Bias.values(data[end:], d.outputs)
	}
	return d, err
}

func (t storedTensor) values(data []byte, count int) ([]float32, error) {
	size := map[string]int{"F32": 4, "F16": 2, "BF16": 2}[t.Type]
	if size == 0 {
		return nil, fmt.Errorf("its type is %.20q, not F32, F16 or BF16", t.Type)
	}
	first, end := t.Offsets[0], t.Offsets[1]
	if first < 0 || end < first || end > len(data) || end-first != count*size {
		return nil, errors.New("a tensor's data does not fit its shape")
	}
	values := make([]float32, count)
	for i := range values {
		element := data[first+i*size:]
		switch t.Type {
		case "F32":
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(element))
		case "F16":
			values[i] = float16.Frombits(binary.LittleEndian.Uint16(element)).Float32()
		default:
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(element)) << 16)
		}
	}
	return values, nil
}

// Apply returns the layer's result for one vector.
func (d *Dense) Apply(vector []float64) ([]float64, error) {
	if len(vector) != d.inputs {
		return nil, fmt.Errorf("a layer of embed.dense takes %d numbers, but gets %d: check embed.pooling, and that the layer is this model's", d.inputs, len(vector))
	}
	result := make([]float64, d.outputs)
	for i := range result {
		sum := float64(d.bias[i])
		for j, weight := range d.weights[i*d.inputs : (i+1)*d.inputs] {
			sum += float64(weight) * vector[j]
		}
		result[i] = d.activate(sum)
	}
	return result, nil
}

func (d *Dense) activate(x float64) float64 {
	switch d.activation {
	case manifest.ActivationTanh:
		return math.Tanh(x)
	case manifest.ActivationReLU:
		return max(x, 0)
	case manifest.ActivationGELU:
		return x * (1 + math.Erf(x/math.Sqrt2)) / 2
	case manifest.ActivationSigmoid:
		return 1 / (1 + math.Exp(-x))
	}
	return x
}
