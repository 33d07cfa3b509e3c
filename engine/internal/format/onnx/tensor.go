package onnx

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// ReadTensor parses a lone TensorProto, as ONNX's test data stores them.
func ReadTensor(message []byte) (tensor.Tensor, error) {
	v, err := readTensor(message, &external{})
	return v.Tensor, err
}

// storedTensor is a TensorProto, whose content is in one of three places.
type storedTensor struct {
	code     int
	raw      []byte
	numbers  []uint64
	location map[string]string
}

// readTensor always returns a value, named if the message allows.
func readTensor(message []byte, files *external) (*graph.Value, error) {
	v := &graph.Value{}
	var stored storedTensor
	var sizes []int
	same := func(bits uint64) uint64 { return bits }
	err := walk(message, func(f field) error {
		switch f.number {
		case 1:
			return appendInts(&sizes, f)
		case 2:
			stored.code = int(f.bits)
		case 4:
			// A whole tensor's packed floats are its raw bytes, and need not be gathered one by one.
			if shape := tensor.Shape(sizes); len(f.bytes) >= tensor.LeastHollow && tensor.TypeForONNX(stored.code) == tensor.Float32 &&
				shape.Check() == nil && len(f.bytes) == 4*shape.Count() && stored.raw == nil {
				stored.raw = f.bytes
				return nil
			}
			return appendNumbers(&stored.numbers, f, protowire.Fixed32Type, same)
		case 5, 7, 11:
			return appendNumbers(&stored.numbers, f, protowire.VarintType, same)
		case 10:
			return appendNumbers(&stored.numbers, f, protowire.Fixed64Type, same)
		case 8:
			v.Name = string(f.bytes)
		case 9:
			stored.raw = f.bytes
		case 13:
			return stored.readLocation(f.bytes)
		}
		return nil
	})
	if err != nil {
		return v, err
	}
	if v.Tensor, err = stored.load(sizes, files); err != nil {
		return v, fmt.Errorf("tensor %q: %w", v.Name, err)
	}
	return v, nil
}

func (s *storedTensor) readLocation(message []byte) error {
	var entry [3]string
	err := walk(message, func(f field) error {
		if int(f.number) < len(entry) {
			entry[f.number] = string(f.bytes)
		}
		return nil
	})
	if s.location == nil {
		s.location = map[string]string{}
	}
	s.location[entry[1]] = entry[2]
	return err
}

// load compares the declared size with what is stored before it takes any memory.
func (s *storedTensor) load(shape tensor.Shape, files *external) (tensor.Tensor, error) {
	t := tensor.Tensor{Type: tensor.TypeForONNX(s.code), Shape: shape}
	if t.Type == "" {
		return tensor.Tensor{}, unsupportedType(s.code)
	}
	err := shape.Check()
	switch {
	case err != nil:
	case files.hollow && t.Bytes() >= tensor.LeastHollow && t.Type != tensor.Int64 && (len(s.raw) == t.Bytes() || s.location != nil):
		t.Data = tensor.Hollow(t.Bytes(), t.Type.Size() == 1)
	case len(s.raw) == t.Bytes() && len(s.numbers) == 0:
		t.Data = tensor.Alloc(t.Bytes())
		files.take(t.Data, s.raw)
	case len(s.numbers) == shape.Count():
		t.Data = tensor.Alloc(t.Bytes())
		size := t.Type.Size()
		var word [8]byte
		for i, bits := range s.numbers {
			binary.LittleEndian.PutUint64(word[:], bits)
			copy(t.Data[i*size:], word[:size])
		}
	case s.location != nil:
		t.Data, err = files.read(s.location, t.Bytes())
	default:
		err = fmt.Errorf("its data does not fill %s%v", t.Type, shape)
	}
	return t, err
}

func unsupportedType(code int) error {
	names := map[int]string{8: "string", 14: "complex64", 15: "complex128", 16: "bfloat16"}
	if name, ok := names[code]; ok {
		return graph.Unsupportedf("%s tensors", name)
	}
	if code <= 0 {
		return fmt.Errorf("element type %d does not exist", code)
	}
	return graph.Unsupportedf("tensors of ONNX element type %d", code)
}
