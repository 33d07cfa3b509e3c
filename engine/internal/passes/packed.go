package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// KeepPacked moves the weights that a file holds in a few bits into block formats, in which they are multiplied
// without being expanded. It changes a graph that has just been read, which can then no longer be written.
func KeepPacked(g *graph.Graph) { keepPacked(g, nil) }

// keepPacked takes what each of a body's inputs captures.
func keepPacked(g *graph.Graph, captured map[value]value) {
	for _, n := range g.Nodes {
		inputs := slices.Clone(n.Inputs)
		for i, v := range inputs {
			if outer := captured[v]; outer != nil {
				inputs[i] = outer
			}
		}
		ops.KeepPacked(n, inputs)
		for _, body := range n.Bodies {
			within := map[value]value{}
			for i := 1; i <= min(n.Captures, len(body.Inputs)); i++ {
				within[body.Inputs[len(body.Inputs)-i]] = inputs[len(inputs)-i]
			}
			keepPacked(body, within)
		}
	}
}
