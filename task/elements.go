package task

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"edged/engine"
)

func isFloat(t engine.DataType) bool   { return t == engine.Float32 || t == engine.Float16 }
func isInteger(t engine.DataType) bool { return t == engine.Int64 || t == engine.Int32 }

// element reads a tensor whose type is a float or an integer in the sense above.
func element(t engine.Tensor, i int) float64 {
	switch t.Type {
	case engine.Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
	case engine.Float16:
		return float64(float16.Frombits(binary.LittleEndian.Uint16(t.Data[2*i:])).Float32())
	case engine.Int32:
		return float64(int32(binary.LittleEndian.Uint32(t.Data[4*i:])))
	}
	return float64(int64(binary.LittleEndian.Uint64(t.Data[8*i:])))
}

func floats(t engine.Tensor) []float64 {
	values := make([]float64, len(t.Data)/t.Type.Size())
	for i := range values {
		values[i] = element(t, i)
	}
	return values
}

// integers makes a tensor of whole numbers that are not negative.
func integers(kind engine.DataType, shape []int, value func(i int) int) engine.Tensor {
	count := 1
	for _, size := range shape {
		count *= size
	}
	data := make([]byte, count*kind.Size())
	for i := range count {
		binary.LittleEndian.PutUint32(data[i*kind.Size():], uint32(value(i)))
	}
	return engine.Tensor{Type: kind, Shape: shape, Data: data}
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat32 }
