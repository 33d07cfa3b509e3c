package tflite

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"edged/engine/internal/tensor"
)

// The fields of the tables that describe a sparse tensor.
const (
	sparsityOrder      = 0
	sparsityBlockMap   = 1
	sparsityDimensions = 2

	dimensionIsSparse = 0
	dimensionSize     = 1
	dimensionSegments = 2 // a union, and so two fields
	dimensionIndices  = 4
)

// denseAllowance is what sparse weights may grow to, beside readsPerByte times the file.
const denseAllowance = 256 << 20

// level is one step down a sparse tensor's tree: along an axis, or along an axis of a block.
type level struct {
	size, stride      int
	sparse            bool
	segments, indices []int
}

// densify returns the elements of t, of which the file stores only some.
func (m *model) densify(t tensor.Tensor, stored []byte, sparsity table) []byte {
	m.denseBytes += t.Bytes()
	need(m.denseBytes <= denseAllowance+readsPerByte*len(m.root.Bytes), "its sparse weights would fill %d MiB", m.denseBytes>>20)
	levels := levelsOf(t.Shape, sparsity)
	dense, size := tensor.Alloc(t.Bytes()), t.Type.Size()

	var descend func(levels []level, node, position int)
	descend = func(levels []level, node, position int) {
		m.root.spend(1)
		if len(levels) == 0 {
			need(len(stored) >= size, "a sparse tensor has too few elements")
			copy(dense[position*size:], stored[:size])
			stored = stored[size:]
			return
		}
		l := levels[0]
		if !l.sparse {
			for i := range l.size {
				descend(levels[1:], node*l.size+i, position+i*l.stride)
			}
			return
		}
		need(node+1 < len(l.segments), "a sparse tensor has too few segments")
		for child := l.segments[node]; child < l.segments[node+1]; child++ {
			need(child >= 0 && child < len(l.indices) && l.indices[child] >= 0 && l.indices[child] < l.size, "a sparse tensor's index is outside it")
			descend(levels[1:], child, position+l.indices[child]*l.stride)
		}
	}
	descend(levels, 0, 0)
	return dense
}

func levelsOf(shape tensor.Shape, sparsity table) []level {
	order, blocked := sparsity.ints(sparsityOrder), sparsity.ints(sparsityBlockMap)
	need(len(blocked) <= len(shape) && isPermutation(order, len(shape)+len(blocked)), "a sparse tensor's axes do not fit %v", shape)
	dimension := func(axis int) table {
		return sparsity.item(sparsityDimensions, slices.Index(order, axis), "sparse axis")
	}

	// The blocks' axes are numbered after the tensor's own.
	sizes, strides := slices.Clone(shape), shape.Strides()
	for i, axis := range blocked {
		block := dimension(len(shape) + i).int32(dimensionSize)
		need(axis >= 0 && axis < len(shape) && block > 0 && sizes[axis]%block == 0, "a sparse tensor's blocks do not fit %v", shape)
		sizes = append(sizes, block)
		strides = append(strides, strides[axis])
		sizes[axis] /= block
		strides[axis] *= block
	}
	var levels []level
	for _, axis := range order {
		d := dimension(axis)
		levels = append(levels, level{size: sizes[axis], stride: strides[axis], sparse: d.flag(dimensionIsSparse),
			segments: indexList(d, dimensionSegments), indices: indexList(d, dimensionIndices)})
	}
	return levels
}

// indexList reads a union of lists of int32, uint16 and uint8.
func indexList(t table, field int) []int {
	const ofUint16, ofUint8 = 2, 3
	holder := t.child(field + 1)
	switch t.int8(field) {
	case ofUint16:
		return list(holder, 0, 2, func(b []byte) int { return int(flatbuffers.GetUint16(b)) })
	case ofUint8:
		return list(holder, 0, 1, func(b []byte) int { return int(b[0]) })
	}
	return holder.ints(0)
}

func isPermutation(order []int, length int) bool {
	return slices.Equal(slices.Sorted(slices.Values(order)), ownOrder(length))
}
