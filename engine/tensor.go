package engine

import (
	"fmt"
	"slices"

	"edged/engine/internal/source"
	"edged/engine/internal/tensor"
)

// DataType names an element type as NumPy does.
type DataType string

// The element types.
const (
	Float16 DataType = "float16"
	Float32 DataType = "float32"
	Float64 DataType = "float64"
	Int8    DataType = "int8"
	Int16   DataType = "int16"
	Int32   DataType = "int32"
	Int64   DataType = "int64"
	Uint8   DataType = "uint8"
	Uint16  DataType = "uint16"
	Uint32  DataType = "uint32"
	Uint64  DataType = "uint64"
	Bool    DataType = "bool"
)

// Size returns the bytes in one element, or 0 for an unknown type.
func (t DataType) Size() int { return tensor.Type(t).Size() }

// Tensor is a dense array. Data is row-major and little-endian.
type Tensor struct {
	Type  DataType
	Shape []int
	Data  []byte
}

// Port describes one input or output. A size of -1 is one that the model leaves open.
type Port struct {
	Name  string
	Type  DataType
	Shape []int
	// Scale is set if the file says that the port's integers q stand for Scale * (q - Zero), as a quantised TFLite file does.
	Scale float32 `json:",omitzero"`
	Zero  int     `json:",omitzero"`
}

// String gives the name, type and shape.
func (p Port) String() string { return fmt.Sprintf("{%s %s %v}", p.Name, p.Type, p.Shape) }

func portsOf(own []source.Port) []Port {
	ports := make([]Port, len(own))
	for i, p := range own {
		ports[i] = Port{p.Name, DataType(p.Type), slices.Clone(p.Shape), p.Scale, p.Zero}
	}
	return ports
}

func checkInputs(ports []source.Port, inputs []Tensor) error {
	if len(inputs) != len(ports) {
		return fmt.Errorf("%w: got %d tensors, but the model takes %d", ErrInput, len(inputs), len(ports))
	}
	for i, port := range ports {
		t, shape := inputs[i], tensor.Shape(inputs[i].Shape)
		if t.Type != DataType(port.Type) || !port.Takes(t.Shape) {
			return fmt.Errorf("%w: %q is %s%v, but the model takes %s%v; convert or reshape it",
				ErrInput, port.Name, t.Type, shape, port.Type, tensor.Shape(port.Shape))
		}
		if err := shape.Check(); err != nil {
			return fmt.Errorf("%w: %q: %w", ErrInput, port.Name, err)
		}
		if want := shape.Count() * t.Type.Size(); len(t.Data) != want {
			return fmt.Errorf("%w: %q has %d bytes, but %s%v takes %d", ErrInput, port.Name, len(t.Data), t.Type, shape, want)
		}
	}
	return nil
}
