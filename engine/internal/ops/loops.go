package ops

import (
	"runtime"
	"sync"

	"edged/engine/internal/tensor"
)

// each visits shape's elements in order, with the matching offsets into two
// tensors that have the given strides.
func each(shape tensor.Shape, stridesA, stridesB []int, visit func(i, a, b int)) {
	var index [tensor.MaxRank]int
	a, b := 0, 0
	for i := range shape.Count() {
		visit(i, a, b)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			index[axis]++
			a += stridesA[axis]
			b += stridesB[axis]
			if index[axis] < shape[axis] {
				break
			}
			index[axis] = 0
			a -= stridesA[axis] * shape[axis]
			b -= stridesB[axis] * shape[axis]
		}
	}
}

// broadcastStrides reads a dense tensor of the given shape as if it had rank axes.
func broadcastStrides(shape tensor.Shape, rank int) []int {
	return shape.Stretch(shape.Strides(), rank)
}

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
