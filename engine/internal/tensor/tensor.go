// Package tensor holds dense, row-major, little-endian arrays.
package tensor

import (
	"math"
	"slices"
	"unsafe"
)

// Type names an element type as NumPy does.
type Type string

// The element types that a tensor can hold.
const (
	Float16 Type = "float16"
	Float32 Type = "float32"
	Float64 Type = "float64"
	Int8    Type = "int8"
	Int16   Type = "int16"
	Int32   Type = "int32"
	Int64   Type = "int64"
	Uint8   Type = "uint8"
	Uint16  Type = "uint16"
	Uint32  Type = "uint32"
	Uint64  Type = "uint64"
	Bool    Type = "bool"
)

// Size returns the bytes in one element, or 0 for an unknown type.
func (t Type) Size() int {
	switch t {
	case Int8, Uint8, Bool:
		return 1
	case Float16, Int16, Uint16:
		return 2
	case Float32, Int32, Uint32:
		return 4
	case Float64, Int64, Uint64:
		return 8
	}
	return 0
}

// IsFloat reports whether the type holds fractions.
func (t Type) IsFloat() bool { return t == Float16 || t == Float32 || t == Float64 }

// IsUnsigned reports whether the type holds only whole numbers from zero up.
func (t Type) IsUnsigned() bool { return t == Uint8 || t == Uint16 || t == Uint32 || t == Uint64 }

// Range returns the extremes of a boolean or integer type, as far as int64 reaches.
func (t Type) Range() (lowest, highest int64) {
	switch t {
	case Bool:
		return 0, 1
	case Uint8, Uint16, Uint32:
		return 0, 1<<(8*t.Size()) - 1
	case Uint64:
		return 0, math.MaxInt64
	}
	return -1 << (8*t.Size() - 1), math.MaxInt64 >> (64 - 8*t.Size())
}

// TypeOf names one of the types that references compute in.
func TypeOf[T float32 | float64 | int64 | uint64]() Type {
	switch any(T(0)).(type) {
	case float32:
		return Float32
	case float64:
		return Float64
	case uint64:
		return Uint64
	}
	return Int64
}

// Number is any Go type that a tensor's elements can be viewed as.
type Number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Tensor is an array. Data is nil while only its type and shape are known.
type Tensor struct {
	Type  Type
	Shape Shape
	Data  []byte
}

// New returns a tensor of zeros.
func New(t Type, shape Shape) Tensor {
	return Tensor{Type: t, Shape: shape, Data: Alloc(shape.Count() * t.Size())}
}

// Of returns a tensor that shares values' memory.
func Of[T Number](t Type, shape Shape, values ...T) Tensor {
	if len(values) == 0 {
		return New(t, shape)
	}
	return Tensor{Type: t, Shape: shape, Data: AsBytes(values)}
}

// Clone returns a copy that shares no memory with t.
func (t Tensor) Clone() Tensor {
	c := New(t.Type, slices.Clone(t.Shape))
	copy(c.Data, t.Data)
	return c
}

// Bytes returns the size that t's type and shape call for.
func (t Tensor) Bytes() int { return t.Shape.Count() * t.Type.Size() }

// Floats views a float32 tensor's elements.
func (t Tensor) Floats() []float32 { return View[float32](t.Data) }

// Int64s views an int64 tensor's elements.
func (t Tensor) Int64s() []int64 { return View[int64](t.Data) }

// Alloc returns zeroed bytes, aligned for every element type and never nil.
func Alloc(size int) []byte {
	return AsBytes(make([]uint64, size/8+1))[:size]
}

// View reinterprets aligned bytes as elements.
func View[T Number](data []byte) []T {
	count := len(data) / int(unsafe.Sizeof(T(0)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), count)
}

// AsBytes reinterprets elements as bytes.
func AsBytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

var onnxTypes = map[int]Type{
	1: Float32, 2: Uint8, 3: Int8, 4: Uint16, 5: Int16, 6: Int32, 7: Int64,
	9: Bool, 10: Float16, 11: Float64, 12: Uint32, 13: Uint64,
}

// TypeForONNX returns the type that ONNX numbers code, or "" if there is none here.
func TypeForONNX(code int) Type { return onnxTypes[code] }

// ONNX returns ONNX's number for the type, or 0 for an unknown one.
func (t Type) ONNX() int {
	for code, known := range onnxTypes {
		if known == t {
			return code
		}
	}
	return 0
}
