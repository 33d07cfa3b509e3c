package ops

import (
	"slices"

	"edged/engine/internal/tensor"
)

// The inputs of an Attention. All but the mask, which may be left out, have the same leading axes.
const (
	AttentionQueries = iota // [..., queries, depth]
	AttentionKeys           // [..., depth, keys]
	AttentionValues         // [..., keys, width]
	AttentionMask           // broadcasts to [..., queries, keys]
)

// Attention computes softmax(Scale * queries·keys + mask)·values. Only the passes make one.
type Attention struct {
	Scale   float32
	ZeroNaN bool // a query whose every key is masked with -infinity gets zeros
}

// Run implements graph.Kernel.
func (a Attention) Run(in, out []tensor.Tensor) {
	batch, queries, _ := in[AttentionQueries].Shape.Matrices()
	_, keys, _ := in[AttentionValues].Shape.Matrices()
	scores := tensor.New(tensor.Float32, slices.Concat(batch, shape{queries, keys}))
	only, weights := []tensor.Tensor{scores}, tensor.New(scores.Type, scores.Shape)
	MatMul{}.Run(in[:2], only)
	Elementwise{Then: Epilogue{{Kind: Affine, A: a.Scale}}}.Run(only, only)
	if optional(in, AttentionMask) != nil {
		Elementwise{Op: Add}.Run([]tensor.Tensor{scores, in[AttentionMask]}, only)
	}
	Softmax{Axis: len(batch) + 1}.Run(only, []tensor.Tensor{weights})
	for i, w := range weights.Floats() {
		if a.ZeroNaN && w != w {
			weights.Floats()[i] = 0
		}
	}
	MatMul{}.Run([]tensor.Tensor{weights, in[AttentionValues]}, out)
}
