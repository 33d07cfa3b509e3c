package dispatch

import (
	"slices"

	"edged/engine/internal/int8grid"
	"edged/engine/internal/tensor"
)

const noAxis = -1

// view is where a tensor's elements lie in a buffer. Transposes, slices and most reshapes only make a new one.
type view struct {
	buffer  *Buffer
	half    bool
	grid    int8grid.Grid // set if the elements are int8
	offset  int
	shape   tensor.Shape
	strides []int
	// padded is an axis of stride one that is followed by zeros up to a whole load, or noAxis.
	// Every kernel that writes such a view writes the zeros too.
	padded int
}

func (x view) bytes() float64 {
	count := 1
	for axis, size := range x.shape {
		if x.strides[axis] != 0 {
			count *= size
		}
	}
	return float64(count * x.buffer.Type.Size())
}

// isPlanar reports whether x starts its buffer, in float32 and in the model's own order.
func (x view) isPlanar() bool {
	flat, ok := x.reshaped(tensor.Shape{x.shape.Count()})
	return ok && !x.half && x.offset == 0 && (flat.strides[0] == 1 || flat.shape[0] == 1)
}

// alignedOn reports whether each run of unit elements along axis is one aligned load.
func (x view) alignedOn(axis, unit int) bool {
	for i, stride := range x.strides {
		if i != axis && x.shape[i] > 1 && stride%unit != 0 {
			return false
		}
	}
	return x.offset%unit == 0 && (x.strides[axis] == 1 || x.padded == axis)
}

// pitch returns the distance between pixels, if x is a list of evenly spaced ones whose channels are whole loads along axis.
func (x view) pitch(axis, unit int) (int, bool) {
	if !x.alignedOn(axis, unit) || x.shape[axis]%unit != 0 && x.padded != axis {
		return 0, false
	}
	pixels, ok := x.without(axis).reshaped(tensor.Shape{x.shape.Count() / x.shape[axis]})
	if !ok {
		return 0, false
	}
	return pixels.strides[0], true
}

// without returns the first element of each line along axis.
func (x view) without(axis int) view {
	x.shape, x.strides = slices.Delete(slices.Clone(x.shape), axis, axis+1), slices.Delete(slices.Clone(x.strides), axis, axis+1)
	if x.padded == axis {
		x.padded = noAxis
	} else if x.padded > axis {
		x.padded--
	}
	return x
}

// narrowed returns a range of one axis.
func (x view) narrowed(axis, start, length int) view {
	if x.padded == axis && start+length != x.shape[axis] {
		x.padded = noAxis
	}
	x.offset, x.shape = x.offset+start*x.strides[axis], slices.Clone(x.shape)
	x.shape[axis] = length
	return x
}

func (x view) broadcast(to tensor.Shape) view {
	if x.padded != noAxis {
		if x.padded += len(to) - len(x.shape); x.shape[x.padded-len(to)+len(x.shape)] == 1 {
			x.padded = noAxis
		}
	}
	x.shape, x.strides = to, x.shape.Stretch(x.strides, len(to))
	return x
}

// reshaped gives x another shape, if strides can describe it: axes that merge must lie end to end in memory.
func (x view) reshaped(to tensor.Shape) (view, bool) {
	y := x
	y.shape, y.strides, y.padded = to, make([]int, len(to)), noAxis
	source := len(x.shape) - 1
	left, stride := 1, 0 // what remains of the source axes taken so far, and the stride that comes next
	for axis, size := range slices.Backward(to) {
		for ; left%size != 0; source-- {
			if x.shape[source] == 1 {
				continue
			}
			if left == 1 {
				stride = x.strides[source]
			} else if x.strides[source] != left*stride {
				return view{}, false
			}
			left *= x.shape[source]
		}
		if size > 1 {
			y.strides[axis], left, stride = stride, left/size, stride*size
		}
		if x.padded != noAxis && y.padded == noAxis && size == x.shape[x.padded] && to[axis+1:].Count() == x.shape[x.padded+1:].Count() {
			y.padded, y.strides[axis] = axis, 1
		}
	}
	return y, true
}
