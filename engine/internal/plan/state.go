package plan

import (
	"fmt"

	"edged/engine/internal/graph"
)

// keepStatesTogether gives the CPU every node of a state that is there already, or of which the accelerator refuses any node.
func keepStatesTogether(g *graph.Graph, reasons map[*graph.Node]string) {
	onCPU := map[*graph.State]bool{}
	for _, n := range g.Nodes {
		if state := n.State(); state != nil && (reasons[n] != "" || state.Home == graph.OnCPU) {
			onCPU[state] = true
		}
	}
	for _, n := range g.Nodes {
		if onCPU[n.State()] && reasons[n] == "" {
			reasons[n] = "the state that it uses is on the CPU"
		}
	}
}

// homesOf says where a placed graph keeps each state. It refuses to move one that an earlier plan has placed.
func homesOf(g *graph.Graph, reasons map[*graph.Node]string) (map[*graph.State]graph.Home, error) {
	homes := map[*graph.State]graph.Home{}
	for _, n := range g.Nodes {
		state := n.State()
		switch {
		case state == nil:
		case reasons[n] == "":
			homes[state] = graph.OnAccelerator
		case state.Home == graph.OnAccelerator:
			return nil, fmt.Errorf("the state of %v is on the GPU, which cannot run it: %s; use the cpu back end", n, reasons[n])
		default:
			homes[state] = graph.OnCPU
		}
	}
	return homes, nil
}
