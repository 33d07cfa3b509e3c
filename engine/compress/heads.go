package compress

import (
	"slices"

	"edged/engine/internal/graph"
)

// rearrangers move numbers about without changing them.
var rearrangers = []string{"Concat", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}

// partsOf lists what a graph's outputs are joined from. A detector puts boxes of hundreds of pixels
// and scores under 1 in one tensor, where the worst error in a score would be lost beside the boxes.
func partsOf(g *graph.Graph) []value {
	makers := linksOf(g).maker
	var parts []value
	seen := map[value]bool{}
	var add func(v value)
	add = func(v value) {
		n := makers[v]
		switch {
		case seen[v] || v.IsConstant():
		case n == nil || !slices.Contains(rearrangers, n.Op):
			parts = append(parts, v)
		case n.Op == "Concat":
			for _, input := range n.Inputs {
				add(input)
			}
		default:
			add(n.Inputs[0])
		}
		seen[v] = true
	}
	for _, v := range g.Outputs {
		add(v)
	}
	return parts
}

// inParts returns the model with the parts of its outputs for outputs. The two share their nodes.
func (m *Model) inParts() *Model {
	g := *m.graph
	g.Outputs = partsOf(m.graph)
	return &Model{graph: &g, envelope: m.envelope, choice: m.choice}
}
