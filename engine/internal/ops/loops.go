package ops

import (
	"runtime"
	"sync"

	"edged/engine/internal/tensor"
)

// each visits s's elements in order, with the matching offsets into two tensors that have the given strides.
func each(s shape, stridesA, stridesB []int, visit func(i, a, b int)) {
	var index [tensor.MaxRank]int
	a, b := 0, 0
	for i := range s.Count() {
		visit(i, a, b)
		for axis := len(s) - 1; axis >= 0; axis-- {
			index[axis]++
			a += stridesA[axis]
			b += stridesB[axis]
			if index[axis] < s[axis] {
				break
			}
			index[axis] = 0
			a -= stridesA[axis] * s[axis]
			b -= stridesB[axis] * s[axis]
		}
	}
}

// eachLine visits every line of elements along one axis. It gives the offsets at which the line
// starts in a tensor of shape s and in one whose axis has another length, and the step along both.
func eachLine(s shape, axis, otherLength int, visit func(from, to, step int)) {
	inner := s[axis+1:].Count()
	for outer := range s[:axis].Count() {
		for i := range inner {
			visit(outer*s[axis]*inner+i, outer*otherLength*inner+i, inner)
		}
	}
}

// broadcastStrides reads a dense tensor of the given shape as if it had rank axes.
func broadcastStrides(s shape, rank int) []int { return s.Stretch(s.Strides(), rank) }

// split shares count independent items between the processor's cores.
func split(count int, work func(first, end int)) {
	parts := min(runtime.GOMAXPROCS(0), count)
	var group sync.WaitGroup
	for part := 1; part < parts; part++ {
		group.Go(func() { work(count*part/parts, count*(part+1)/parts) })
	}
	if parts > 0 {
		work(0, count/parts)
	}
	group.Wait()
}

// wide is a type that holds every value of the narrower ones of its kind.
type wide interface {
	float32 | float64 | int64 | uint64
}

// widened returns t's elements as T, sharing its memory if they are that already.
func widened[T wide](t tensor.Tensor) []T {
	if t.Type != tensor.TypeOf[T]() {
		t = t.As(tensor.TypeOf[T]())
	}
	return tensor.View[T](t.Data)
}

// fill has compute write elements of type T, and stores them in out's own type.
func fill[T wide](out tensor.Tensor, compute func(y []T)) {
	if out.Type == tensor.TypeOf[T]() {
		compute(tensor.View[T](out.Data))
		return
	}
	y := tensor.New(tensor.TypeOf[T](), out.Shape)
	compute(tensor.View[T](y.Data))
	tensor.Convert(out, y)
}

// byType picks the instance of a generic kernel that suits elements of type t.
func byType[F any](t tensor.Type, single, double, integer, unsigned F) F {
	switch t {
	case tensor.Float32:
		return single
	case tensor.Float64:
		return double
	case tensor.Uint64:
		return unsigned
	}
	return integer
}
