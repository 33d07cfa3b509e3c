package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Temporaries estimates the bytes that a kernel's reference allocates while it runs, given its inputs and then its outputs.
func Temporaries(kernel graph.Kernel, operands []*graph.Value) (bytes int) {
	const wide, narrow = 8, 4
	_, isExact := kernel.(ExactProduct)
	for _, v := range operands {
		switch {
		case v == nil:
		case isExact:
			bytes += narrow * v.Shape.Count()
		case v.Type != tensor.Float32 && v.Type.Size() < wide: // references compute in a wider type
			bytes += wide * v.Shape.Count()
		}
	}
	if r, isReduce := kernel.(Reduce); isReduce && r.Op == Add { // its totals
		bytes += wide * operands[len(operands)-1].Shape.Count()
	}
	if _, isAttention := kernel.(Attention); isAttention { // the scores, and the weights made from them
		batch, queries, _ := operands[AttentionQueries].Shape.Matrices()
		_, keys, _ := operands[AttentionValues].Shape.Matrices()
		bytes += 2 * narrow * batch.Count() * queries * keys
	}
	return bytes
}
