package tflite

import (
	"runtime"

	flatbuffers "github.com/google/flatbuffers/go"

	"edged/engine/internal/format/mapfile"
)

// table is a FlatBuffers table, whose fields are numbered as its schema orders them. The zero table has only defaults.
type table struct {
	flatbuffers.Table
	// budget is the bytes of vectors that may still be read. Many tables can point at one, so the file's size is no bound.
	budget *int
}

// readsPerByte allows for subgraphs that are called many times, and for tensors that share a buffer.
const readsPerByte = 16

func rootOf(data []byte) table {
	defer checkBounds()
	budget := readsPerByte*len(data) + 1<<20
	root := table{flatbuffers.Table{Bytes: data[:len(data):len(data)]}, &budget}
	root.Pos = root.Indirect(0)
	return root
}

// checkBounds is deferred by whatever follows an offset. The library verifies none, and leaves that to Go's own checks.
func checkBounds() {
	thrown := recover()
	_, isOutside := thrown.(runtime.Error)
	need(!isOutside || mapfile.IsFault(thrown), "a part of it lies beyond its end")
	if thrown != nil {
		panic(thrown)
	}
}

func (t table) exists() bool { return t.Bytes != nil }

// offset returns where a field is, from the table's start, or zero if it is left out.
func (t table) offset(field int) flatbuffers.UOffsetT {
	if !t.exists() {
		return 0
	}
	defer checkBounds()
	return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*field)))
}

func scalar[T any](t table, field int, get func(flatbuffers.UOffsetT) T, fallback T) T {
	offset := t.offset(field)
	if offset == 0 {
		return fallback
	}
	defer checkBounds()
	return get(t.Pos + offset)
}

func (t table) int8(field int) int  { return int(scalar(t, field, t.GetInt8, 0)) }
func (t table) int32(field int) int { return t.int32Or(field, 0) }
func (t table) int32Or(field, fallback int) int {
	return int(scalar(t, field, t.GetInt32, int32(fallback)))
}
func (t table) uint64(field int) uint64 { return scalar(t, field, t.GetUint64, 0) }
func (t table) float(field int) float32 { return scalar(t, field, t.GetFloat32, 0) }
func (t table) flag(field int) bool     { return t.int8(field) != 0 }
func (t table) text(field int) string   { return string(t.vector(field, 1)) }
func (t table) at(position flatbuffers.UOffsetT) table {
	t.Pos = position
	return t
}

func (t table) child(field int) table {
	position := scalar(t, field, t.Indirect, 0)
	if position == 0 {
		return table{}
	}
	return t.at(position)
}

// span returns where a vector's elements start, and how many there are.
func (t table) span(field, elementBytes int) (start, count int) {
	offset := t.offset(field)
	if offset == 0 {
		return 0, 0
	}
	defer checkBounds()
	start = int(t.Vector(offset))
	count = t.VectorLen(offset)
	need(count*elementBytes <= len(t.Bytes)-start, "a list in it runs past its end")
	return start, count
}

func (t table) spend(bytes int) {
	*t.budget -= bytes
	need(*t.budget >= 0, "its parts overlap")
}

// vector returns the bytes of a list's elements, which are the file's own.
func (t table) vector(field, elementBytes int) []byte {
	start, count := t.span(field, elementBytes)
	if count == 0 {
		return nil
	}
	t.spend(count * elementBytes)
	return t.Bytes[start:][:count*elementBytes]
}

func list[T any](t table, field, elementBytes int, get func([]byte) T) []T {
	data := t.vector(field, elementBytes)
	elements := make([]T, len(data)/elementBytes)
	for i := range elements {
		elements[i] = get(data[i*elementBytes:])
	}
	return elements
}

func (t table) ints(field int) []int {
	return list(t, field, 4, func(b []byte) int { return int(flatbuffers.GetInt32(b)) })
}

func (t table) floats(field int) []float32 { return list(t, field, 4, flatbuffers.GetFloat32) }

// count is the length of a list of tables.
func (t table) count(field int) int {
	_, count := t.span(field, flatbuffers.SizeUOffsetT)
	return count
}

// item returns one of a list of tables, whose kind names it in an error.
func (t table) item(field, index int, kind string) table {
	start, count := t.span(field, flatbuffers.SizeUOffsetT)
	need(index >= 0 && index < count, "it has no %s %d", kind, index)
	t.spend(flatbuffers.SizeUOffsetT)
	return t.at(t.Indirect(flatbuffers.UOffsetT(start + index*flatbuffers.SizeUOffsetT)))
}
