package tensor

import (
	"math"

	"github.com/x448/float16"
)

// Convert fills dst, which has as many elements as src, with src's values in dst's type.
func Convert(dst, src Tensor) {
	switch src.Type {
	case dst.Type:
		copy(dst.Data, src.Data)
	case Float16:
		wide := make([]float32, len(src.Data)/2)
		for i, bits := range View[uint16](src.Data) {
			wide[i] = float16.Frombits(bits).Float32()
		}
		store(dst, wide)
	case Float32:
		store(dst, View[float32](src.Data))
	case Float64:
		store(dst, View[float64](src.Data))
	case Int8:
		store(dst, View[int8](src.Data))
	case Int16:
		store(dst, View[int16](src.Data))
	case Int32:
		store(dst, View[int32](src.Data))
	case Int64:
		store(dst, View[int64](src.Data))
	case Uint8, Bool:
		store(dst, src.Data)
	case Uint16:
		store(dst, View[uint16](src.Data))
	case Uint32:
		store(dst, View[uint32](src.Data))
	case Uint64:
		store(dst, View[uint64](src.Data))
	}
}

// As returns a copy of t with its values converted.
func (t Tensor) As(to Type) Tensor {
	converted := New(to, t.Shape)
	Convert(converted, t)
	return converted
}

// HalfBits rounds to the nearest fp16. Weights are nearly all in its normal range, where that is a few integer operations.
func HalfBits(v float32) uint16 {
	const leastNormal, overflow, rebias = 113 << 23, 143 << 23, 112 << 23
	bits := math.Float32bits(v)
	if size := bits &^ (1 << 31); size-leastNormal < overflow-leastNormal {
		return uint16(bits>>31<<15 | (size-rebias+0xFFF+size>>13&1)>>13)
	}
	return float16.Fromfloat32(v).Bits()
}

func store[S Number](dst Tensor, values []S) {
	switch dst.Type {
	case Float16:
		out := View[uint16](dst.Data)
		for i, v := range values {
			out[i] = HalfBits(float32(v))
		}
	case Bool:
		for i, v := range values {
			dst.Data[i] = 0
			if v != 0 {
				dst.Data[i] = 1
			}
		}
	case Float32:
		cast(View[float32](dst.Data), values)
	case Float64:
		cast(View[float64](dst.Data), values)
	case Int8:
		cast(View[int8](dst.Data), values)
	case Int16:
		cast(View[int16](dst.Data), values)
	case Int32:
		cast(View[int32](dst.Data), values)
	case Int64:
		cast(View[int64](dst.Data), values)
	case Uint8:
		cast(dst.Data, values)
	case Uint16:
		cast(View[uint16](dst.Data), values)
	case Uint32:
		cast(View[uint32](dst.Data), values)
	case Uint64:
		cast(View[uint64](dst.Data), values)
	}
}

func cast[D, S Number](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
