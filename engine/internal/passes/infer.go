package passes

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Folding may make this much, plus a few copies of the model's own constants.
const (
	foldAllowance = 256 << 20
	foldCopies    = 4
)

// inferAndFold is one pass because each half needs the other: a Reshape's
// shape is often computed from another tensor's shape.
func inferAndFold(g *graph.Graph) error {
	var lacking graph.Unsupported
	var remaining []*graph.Node
	unknown := map[*graph.Value]bool{}
	budget := foldAllowance + foldCopies*constantBytes(g)

	for _, n := range g.Nodes {
		err := ops.Check(n)
		blocked := slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return unknown[v] })
		if err == nil && !blocked {
			err = ops.Resolve(n)
		}
		if err := lacking.Collect(err); err != nil {
			return err
		}
		switch {
		case n.Kernel == nil: // carry on, to list everything that is lacking
			for _, v := range n.Outputs {
				unknown[v] = true
			}
		case allConstant(n.Inputs):
			if budget -= n.Outputs[0].Bytes(); budget < 0 {
				return fmt.Errorf("%v: the model computes more than %d MiB of constants beyond its own weights; store them in the file",
					n, foldAllowance>>20)
			}
			fold(n)
		default:
			remaining = append(remaining, n)
		}
	}
	g.Nodes = remaining
	return lacking.Err()
}

func fold(n *graph.Node) {
	result := n.Outputs[0]
	if _, isView := n.Kernel.(ops.View); isView {
		result.Data = n.Inputs[0].Data
		return
	}
	result.Data = tensor.Alloc(result.Bytes())
	n.Kernel.Run(ops.Operands(n.Inputs), ops.Operands(n.Outputs))
}

func allConstant(values []*graph.Value) bool {
	return !slices.ContainsFunc(values, func(v *graph.Value) bool { return v != nil && !v.IsConstant() })
}

func constantBytes(g *graph.Graph) int {
	total := 0
	for v := range g.Uses() {
		if v != nil {
			total += len(v.Data)
		}
	}
	for _, n := range g.Nodes {
		total += len(graph.Attr(n, "value", tensor.Tensor{}).Data)
	}
	return total
}

func constant(name string, shape tensor.Shape, values []float32) *graph.Value {
	return &graph.Value{Name: name, Tensor: tensor.Of(tensor.Float32, shape, values...)}
}
