package selftest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/x448/float16"

	"edged/engine"
)

const (
	maxInputBytes = 256 << 20
	// A prime, so that the pattern lines up with no row or channel.
	patternLength = 4093
	// A prime, so that stepping by it visits every element once.
	sampleStride = 2654435761
)

// input is a tensor filled by repeating a pattern, which keeps a test small whatever the model takes.
type input struct {
	Type    engine.DataType `json:"type"`
	Shape   []int           `json:"shape"`
	Pattern samples         `json:"pattern"`
}

func expand(inputs []input) (tensors []engine.Tensor, err error) {
	room := maxInputBytes
	for _, in := range inputs {
		size := in.Type.Size()
		if size == 0 || len(in.Pattern) == 0 {
			return nil, fmt.Errorf("an input of type %.20q has no values", in.Type)
		}
		for _, n := range in.Shape {
			if n < 0 || n > 0 && size > room/n {
				return nil, fmt.Errorf("the inputs are over %d MiB", maxInputBytes>>20)
			}
			size *= n
		}
		room -= size
		var pattern []byte
		for _, v := range in.Pattern {
			pattern = appendElement(pattern, in.Type, v)
		}
		data := make([]byte, size)
		for at := 0; at < size; at += len(pattern) {
			copy(data[at:], pattern)
		}
		tensors = append(tensors, engine.Tensor{Type: in.Type, Shape: in.Shape, Data: data})
	}
	return tensors, nil
}

func appendElement(data []byte, t engine.DataType, v float32) []byte {
	bits := uint64(int64(v))
	switch t {
	case engine.Float16:
		bits = uint64(float16.Fromfloat32(v).Bits())
	case engine.Float32:
		bits = uint64(math.Float32bits(v))
	case engine.Float64:
		bits = math.Float64bits(float64(v))
	}
	return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+t.Size()]
}

func element(t engine.Tensor, i int) float32 {
	var raw [8]byte
	size := t.Type.Size()
	copy(raw[:], t.Data[i*size:(i+1)*size])
	bits := binary.LittleEndian.Uint64(raw[:])
	switch t.Type {
	case engine.Float16:
		return float16.Frombits(uint16(bits)).Float32()
	case engine.Float32:
		return math.Float32frombits(uint32(bits))
	case engine.Float64:
		return float32(math.Float64frombits(bits))
	case engine.Int8, engine.Int16, engine.Int32, engine.Int64:
		unused := 64 - 8*size
		return float32(int64(bits<<unused) >> unused)
	}
	return float32(bits)
}

// sample takes up to limit elements from all over t.
func sample(t engine.Tensor, limit int) samples {
	count := len(t.Data) / max(t.Type.Size(), 1)
	values := make(samples, min(count, limit))
	for i := range values {
		values[i] = element(t, int(uint64(i)*sampleStride%uint64(count)))
	}
	return values
}

// samples is stored as little-endian float32 in base 64, since JSON has no NaN.
type samples []float32

func (s samples) MarshalJSON() ([]byte, error) {
	data, err := binary.Append([]byte{}, binary.LittleEndian, []float32(s))
	if err != nil {
		return nil, err
	}
	return json.Marshal(data)
}

func (s *samples) UnmarshalJSON(text []byte) error {
	var data []byte
	if err := json.Unmarshal(text, &data); err != nil {
		return err
	}
	if len(data)%4 != 0 {
		return errors.New("a list of values has an impossible length")
	}
	*s = make(samples, len(data)/4)
	_, err := binary.Decode(data, binary.LittleEndian, []float32(*s))
	return err
}
