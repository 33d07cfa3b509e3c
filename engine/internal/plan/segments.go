package plan

import (
	"slices"

	"edged/engine/internal/graph"
)

// segment is a run of nodes on one back end.
type segment struct {
	graph.Graph
	accelerated bool
}

// Parts returns the graphs into which g is divided, in order, for each back end.
func Parts(g *graph.Graph, accelerator Refuser) (onCPU, accelerated []*graph.Graph) {
	for _, s := range divide(g, Place(g, accelerator)) {
		if s.accelerated {
			accelerated = append(accelerated, &s.Graph)
		} else {
			onCPU = append(onCPU, &s.Graph)
		}
	}
	return onCPU, accelerated
}

// divide cuts g into as few segments as its dependencies allow. They alternate, starting with the CPU,
// since what the GPU cannot do is mostly the preparation of masks and indices.
func divide(g *graph.Graph, onCPU map[*graph.Node]string) []*segment {
	var segments []*segment
	madeIn := map[*graph.Value]int{}
	for _, n := range g.Nodes {
		at := 0
		for _, v := range n.Inputs {
			at = max(at, madeIn[v])
		}
		if (onCPU[n] != "") != (at%2 == 0) {
			at++
		}
		for len(segments) <= at {
			segments = append(segments, &segment{Graph: graph.Graph{Derived: g.Derived}, accelerated: len(segments)%2 == 1})
		}
		segments[at].Nodes = append(segments[at].Nodes, n)
		for _, v := range n.Outputs {
			madeIn[v] = at
		}
	}

	export := func(v *graph.Value) {
		if at, made := madeIn[v]; made && !slices.Contains(segments[at].Outputs, v) {
			segments[at].Outputs = append(segments[at].Outputs, v)
		}
	}
	for at, s := range segments {
		for _, v := range s.Reads() {
			if from, made := madeIn[v]; !v.IsConstant() && v.State == nil && (!made || from != at) {
				s.Inputs = append(s.Inputs, v)
				export(v)
			}
		}
	}
	for _, v := range g.Outputs {
		export(v)
	}
	return slices.DeleteFunc(segments, func(s *segment) bool { return len(s.Nodes) == 0 })
}
