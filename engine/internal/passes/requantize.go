package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/ops"
)

// dropRequantizing skips the quantising of what is already so, which quantisers put after every pool and reshape.
func dropRequantizing(g *graph.Graph) {
	grids, same := int8grid.Grids(g), map[value]value{}
	for _, n := range g.Nodes {
		for i, v := range n.Inputs {
			if same[v] != nil {
				n.Inputs[i] = same[v]
			}
		}
		k, ok := n.Kernel.(ops.Elementwise)
		if !ok {
			continue
		}
		if grid := grids[n.Inputs[0]]; k.Op == ops.Copy && grid.Step != 0 && slices.Equal(k.Then, ops.Epilogue{
			{Kind: ops.Quantize, A: grid.Step, B: float32(-128 - grid.Zero), C: float32(127 - grid.Zero)}, {Kind: ops.Affine, A: grid.Step},
		}) {
			same[n.Outputs[0]] = n.Inputs[0]
		}
	}
}
