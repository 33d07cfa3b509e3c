package cpu

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// noteResident counts the state and the weights in blocks that a node uses where they lie.
func (b *builder) noteResident(n *graph.Node) {
	p := b.program
	if state := n.State(); state != nil && !slices.Contains(p.states, state) {
		p.states = append(p.states, state)
	}
	if _, isLookup := n.Kernel.(ops.Embed); isLookup {
		return // its rows are read from the file one by one
	}
	for _, v := range n.Inputs {
		if v != nil && v.Blocks != nil {
			p.constants = append(p.constants, v.Data)
		}
	}
}

// residentKernel returns a fast stand-in for a kernel that reads state or weights in blocks, and any other as it is.
func residentKernel(n *graph.Node, in []tensor.Tensor) graph.Kernel {
	switch k := n.Kernel.(type) {
	case ops.Embed:
		return newEmbedder(k, cmp.Or(n.Inputs[0].Blocks, quant.MatrixOf(in[0])))
	case ops.Project:
		return newProjector(k.Bind(in))
	case ops.QKV:
		return newQKVProjector(k, in)
	case ops.Attention:
		if !k.Cached {
			break
		}
		cache := ops.CacheOf(in[ops.AttentionCache])
		if quant.HasLineRoutines(cache.Width) && kernel.Best() != nil {
			return newCachedAttention(k, cache)
		}
	}
	return n.Kernel
}

type embedder struct {
	tokens []int32
	out    tensor.Tensor
	each   workers.Task
	ops.Embed
}

func newEmbedder(k ops.Embed, table *quant.Matrix) *embedder {
	e := &embedder{Embed: k}
	rooms := make([][]byte, workers.Most())
	for worker := range rooms {
		rooms[worker] = tensor.Alloc(table.RowBytes())
	}
	e.each = func(worker, i int) { e.Row(ops.RowOf(e.out, i), table, e.tokens[i], rooms[worker]) }
	return e
}

func (e *embedder) Run(in, out []tensor.Tensor) {
	e.tokens = tensor.View[int32](in[1].Data)
	e.out = out[0]
	workers.Do(len(e.tokens), e.each)
}

// tokenScratch is memory that a kernel needs only while it runs, and so shares with all the others.
type tokenScratch struct {
	inputs            []quant.Input
	normed, projected []float32
	perWorker         [][]float32
	expanded          [][]float32 // two strips of weights for each worker
}

var tokenScratches = sync.Pool{New: func() any {
	return &tokenScratch{perWorker: make([][]float32, workers.Most()), expanded: make([][]float32, 2*workers.Most())}
}}

// widest is the lanes of the widest vector, to which what is passed to package kernel must be padded.
const widest = 16

func grown(room *[]float32, length int) []float32 {
	*room = slices.Grow((*room)[:0], length+widest)[:length]
	return *room
}

// mapInPlace applies one of package kernel's functions, and may write in the padding after x.
func mapInPlace(function func(kernel.Map), x []float32) {
	lanes, at := kernel.Best().Lanes, unsafe.Pointer(&x[0])
	function(kernel.Map{In: at, Out: at, Rows: 1, Vectors: (len(x) + lanes - 1) / lanes})
}
