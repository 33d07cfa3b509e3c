package ops

import (
	"runtime"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Temporaries estimates the bytes that a kernel's reference allocates while it runs, given its inputs and then its outputs.
func Temporaries(kernel graph.Kernel, operands []*graph.Value) (bytes int) {
	const wide, narrow = 8, 4
	_, isExact := kernel.(ExactProduct)
	for _, v := range operands {
		switch {
		case v == nil || v.IsResident():
		case isExact:
			bytes += narrow * v.Shape.Count()
		case v.Type != tensor.Float32 && v.Type.Size() < wide: // references compute in a wider type
			bytes += wide * v.Shape.Count()
		}
	}
	if f, isFourier := kernel.(Fourier); isFourier { // its operands as float64, and each thread's line and tables
		bytes += wide*(operands[0].Shape.Count()+operands[1].Shape.Count()) + 8*wide*f.Length*runtime.GOMAXPROCS(0)
	}
	if r, isReduce := kernel.(Reduce); isReduce && r.Op == Add { // its totals
		bytes += wide * operands[len(operands)-1].Shape.Count()
	}
	if a, isAttention := kernel.(Attention); isAttention && !a.Cached { // a copy of the keys, and each query's scores
		batch, queries, _ := operands[AttentionQueries].Shape.Matrices()
		_, depth, keys := operands[AttentionKeys].Shape.Matrices()
		bytes += narrow*depth*keys + wide*batch.Count()*queries*keys
	}
	return bytes
}
