// Package tensor reads and writes the numbers in a tensor, whatever their type.
package tensor

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine"
)

// IsFloat reports a type in which models give scores and boxes.
func IsFloat(t engine.DataType) bool { return t == engine.Float32 || t == engine.Float16 }

// IsInteger reports a type in which models number tokens and classes.
func IsInteger(t engine.DataType) bool { return t == engine.Int64 || t == engine.Int32 }

// Element reads a tensor whose type is a float or an integer in the sense above, or uint8.
func Element(t engine.Tensor, i int) float64 {
	switch t.Type {
	case engine.Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
	case engine.Float16:
		return float64(float16.Frombits(binary.LittleEndian.Uint16(t.Data[2*i:])).Float32())
	case engine.Uint8:
		return float64(t.Data[i])
	case engine.Int32:
		return float64(int32(binary.LittleEndian.Uint32(t.Data[4*i:])))
	}
	return float64(int64(binary.LittleEndian.Uint64(t.Data[8*i:])))
}

// Floats reads every element.
func Floats(t engine.Tensor) []float64 {
	values := make([]float64, len(t.Data)/t.Type.Size())
	for i := range values {
		values[i] = Element(t, i)
	}
	return values
}

// Integers makes a tensor of whole numbers that are not negative.
func Integers(kind engine.DataType, shape []int, value func(i int) int) engine.Tensor {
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

// Finite reports a value that a float32 can hold.
func Finite(v float64) bool { return math.Abs(v) <= math.MaxFloat32 }

// Sigmoid makes a probability of a logit.
func Sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }

// ClassesOf counts the classes of an output that is one score for each, and is zero for any other.
func ClassesOf(output engine.Tensor) int {
	if !IsFloat(output.Type) {
		return 0
	}
	count := len(output.Data) / output.Type.Size()
	if count > 1 && !slices.Contains(output.Shape, count) {
		return 0
	}
	return count
}

// ShapesOf lists the tensors' shapes, for a message.
func ShapesOf(tensors []engine.Tensor) (shapes [][]int) {
	for _, t := range tensors {
		shapes = append(shapes, t.Shape)
	}
	return shapes
}
