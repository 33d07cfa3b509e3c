package passes

import (
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Only the weights of a layer stay placeholders, since whatever reads those asks the store first; see package derived.

// realize gives content to the graph's outputs, and to the nodes' inputs but for the weights of those that spares picks.
func realize(g *graph.Graph, spares func(*graph.Node) bool) error {
	if g.Derived == nil {
		return nil
	}
	var err error
	fill := func(v value) {
		if v != nil && err == nil {
			v.Data, err = g.Derived.Real(v.Data)
		}
	}
	for _, n := range g.Nodes {
		for i, v := range n.Inputs {
			if i != ops.ConvWeights || spares == nil || !spares(n) {
				fill(v)
			}
		}
	}
	for _, v := range g.Outputs {
		fill(v)
	}
	return err
}

// isLayer picks the nodes whose weights the passes rewrite by way of the store.
func isLayer(n *graph.Node) bool {
	switch n.Kernel.(type) {
	case ops.Conv:
		return n.Inputs[ops.ConvWeights].Shape[1:].Count() <= ops.LongestRow
	case ops.MatMul:
		_, depth, _ := n.Inputs[1].Shape.Matrices()
		return depth <= ops.LongestRow // a deeper one may be cut into pieces
	}
	return false
}

// isConv picks those whose weights the back ends read only by way of the store.
func isConv(n *graph.Node) bool {
	_, is := n.Kernel.(ops.Conv)
	return is
}

// rewritten returns the floats that compute makes of a layer's weights and other numbers, or what stands for them.
// The recipe says all else that they depend on.
func rewritten(store *derived.Store, weights value, recipe string, others []float32, compute func(to, from []float32)) ([]float32, error) {
	if hollow := tensor.HollowFrom(weights.Bytes(), weights.Tensor); hollow != nil {
		return tensor.View[float32](hollow), nil
	}
	from := weights.Floats()
	data, err := store.Derive(weights.Bytes(), recipe, func(to []byte) { compute(tensor.View[float32](to), from) }, weights.Data, tensor.AsBytes(others))
	return tensor.View[float32](data), err
}

// adoptWeights leaves out those in block formats, which back ends know by their address anyway.
func adoptWeights(g *graph.Graph) {
	for _, n := range g.AllNodes() {
		for _, v := range n.Inputs {
			if v != nil && v.Blocks == nil {
				g.Derived.Adopt(v.Data)
			}
		}
		if n.Op == "Constant" {
			g.Derived.Adopt(graph.Attr(n, "value", tensor.Tensor{}).Data)
		}
	}
}
