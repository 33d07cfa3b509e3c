package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// Simplify tidies a graph that is to be written out again, so it leaves every node a standard operator and every size open
// that was. Weights end up as float32 constants that their layers read directly, unless they are quantised.
func Simplify(g *graph.Graph) {
	dropDeadNodes(g)
	ports := slices.Clone(g.Outputs)
	widenHalves(g)
	for i, v := range ports {
		if g.Outputs[i] != v { // an fp16 output is now the result of a Cast
			g.Outputs[i].Shape = v.Shape
		}
	}
	r := resolver{lowered: map[*graph.Value]*graph.Value{}}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *graph.Node) bool {
		n.Inputs = r.replaced(n.Inputs)
		if slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return slices.Contains(g.Outputs, v) }) {
			return false
		}
		results := shortcut(n)
		for i, v := range results {
			r.lowered[n.Outputs[i]] = v
		}
		return results != nil
	})
	dropDeadNodes(g)
}

// shortcut returns what can stand for a node's outputs, or nil if it has to stay.
func shortcut(n *graph.Node) []*graph.Value {
	if ops.Check(n) != nil || n.Bodies != nil || ops.IsRandom(n) {
		return nil
	}
	if n.Op == "Identity" || n.Op == "Dropout" && len(n.Outputs) == 1 {
		return n.Inputs[:1]
	}
	if !graph.AllConstant(n.Inputs) || n.Op == "QuantizeLinear" || n.Op == "DequantizeLinear" {
		return nil
	}
	// What grows much, as an Expand does, is smaller left as a node.
	const slack = 4 << 10
	given := constantBytes(&graph.Graph{Nodes: []*graph.Node{n}})
	results, err := (&ops.Builder{Budget: foldCopies*given + foldCopies*slack}).Lower(n)
	if err != nil || !graph.AllConstant(results) || len(results[0].Data) > 2*given+slack {
		return nil
	}
	for i, v := range results {
		results[i] = &graph.Value{Name: n.Outputs[i].Name, Tensor: v.Tensor}
	}
	return results
}
