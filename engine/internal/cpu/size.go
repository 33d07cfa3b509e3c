package cpu

import (
	"fmt"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/tensor"
)

// Size is the memory that a Program would take.
type Size struct {
	Working   int
	State     int
	Constants [][]byte // that it would use as they are
	// Packed is the weights in the kernels' order, and LargestPacked the most that one layer has of them.
	Packed, LargestPacked int

	packed map[sizedKey]bool
}

type sizedKey struct {
	source unsafe.Pointer
	format string
}

// Measure plans a graph, whose weights may be hollow, and packs nothing.
func Measure(g *graph.Graph, kernels *kernel.Set) Size {
	b := newBuilder(g, kernels)
	b.size = &Size{packed: map[sizedKey]bool{}}
	b.lowerAll(g)
	b.size.Working, b.size.Constants = b.arenaBytes()+b.program.tableBytes, b.program.constants
	for _, state := range b.program.states {
		b.size.State += state.Bytes
	}
	return *b.size
}

func (s *Size) pack(source value, size int, format []any) unsafe.Pointer {
	if key := (sizedKey{pointer(source.Data), fmt.Sprint(size, format)}); !s.packed[key] {
		s.packed[key], s.Packed, s.LargestPacked = true, s.Packed+size, max(s.LargestPacked, size)
	}
	return pointer(tensor.Hollow(size, false))
}
