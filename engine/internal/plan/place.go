package plan

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// IsHeavy reports whether a node's arithmetic outweighs its reading and writing.
func IsHeavy(n *graph.Node) bool {
	switch n.Kernel.(type) {
	case ops.Conv, ops.MatMul, ops.Attention, ops.ExactProduct, ops.Recurrent, ops.Project, ops.QKV:
		return true
	}
	return false
}

// Place gives the reason for each node that runs on the CPU, and leaves out those that the accelerator takes.
func Place(g *graph.Graph, accelerator Refuser) map[*graph.Node]string {
	reasons := map[*graph.Node]string{}
	for _, n := range g.Nodes {
		if accelerator == nil {
			reasons[n] = "the back end is the CPU"
		} else if reason := accelerator.Refuses(n); reason != "" {
			reasons[n] = reason
		}
	}
	keepStatesTogether(g, reasons)

	wanted := map[*graph.Value]bool{} // by the accelerator or the model's caller
	for _, v := range g.Outputs {
		wanted[v] = true
	}
	isWanted := func(n *graph.Node) bool {
		return IsHeavy(n) || n.State() != nil || slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return wanted[v] })
	}
	for _, n := range slices.Backward(g.Nodes) {
		if reasons[n] == "" && isWanted(n) {
			for _, v := range n.Inputs {
				wanted[v] = true
			}
		}
	}
	accelerated := map[*graph.Value]bool{}
	for _, n := range g.Nodes {
		if reasons[n] == "" && !isWanted(n) && !slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return accelerated[v] }) {
			reasons[n] = "it is light, and lies between others on the CPU"
		}
		for _, v := range n.Outputs {
			accelerated[v] = reasons[n] == ""
		}
	}
	return reasons
}
