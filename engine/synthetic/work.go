package synthetic

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/placement"
)

// int8Operators are those by which a file asks for products of bytes.
var int8Operators = []string{"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"}

// Work describes any network in terms of the generated ones.
type Work struct {
	// MultiplyAdds counts those of one answer, by the Spec.Kind that has layers like theirs.
	MultiplyAdds map[string]int64
	Int8         bool
}

// WorkOf plans the network at path for inputs of these shapes, by name.
func WorkOf(path string, shapes map[string][]int) (Work, error) {
	in, err := placement.Inspect(path, placement.Options{Backend: "cpu"}, shapes)
	if err != nil {
		return Work{}, err
	}
	work := Work{MultiplyAdds: map[string]int64{}}
	work.Int8 = slices.ContainsFunc(in.Source.Graph.Nodes, func(n *graph.Node) bool { return slices.Contains(int8Operators, n.Op) })
	separable := slices.ContainsFunc(in.Graph.Nodes, isDepthwise)
	for _, n := range in.Graph.Nodes {
		if kind, count := workOfNode(n, separable); count > 0 {
			work.MultiplyAdds[kind] += count
		}
	}
	return work, nil
}

func isDepthwise(n *graph.Node) bool {
	conv, isConv := n.Kernel.(ops.Conv)
	return isConv && conv.Groups > 1 && n.Inputs[1].Shape[1] == 1
}

// workOfNode counts a 1×1 convolution as depthwise in a separable network, as the generated one has them.
func workOfNode(n *graph.Node, separable bool) (kind string, multiplyAdds int64) {
	kernel := n.Kernel
	if exact, isExact := kernel.(ops.ExactProduct); isExact {
		kernel = exact.Float
	}
	switch kernel := kernel.(type) {
	case ops.Conv:
		weights := n.Inputs[1].Shape
		count := int64(n.Outputs[0].Shape.Count()) * int64(weights[1:].Count())
		switch {
		case kernel.Dense:
			return "encoder", count
		case isDepthwise(n), separable && weights[2:].Count() == 1:
			return "depthwise", count
		}
		return "dense", count
	case ops.MatMul:
		_, _, depth := n.Inputs[0].Shape.Matrices()
		return "encoder", int64(n.Outputs[0].Shape.Count()) * int64(depth)
	}
	return "", 0
}
