package passes

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// shortenSums replaces a node that adds up so many terms that their rounding would show.
func shortenSums(w *web, n *graph.Node) {
	nodes := ops.ShortenSums(n)
	if len(nodes) == 0 {
		return
	}
	last := len(nodes) - 1
	for _, step := range nodes[:last] {
		w.add(step)
	}
	n.Kernel = nodes[last].Kernel
	n.Inputs = nodes[last].Inputs
}
