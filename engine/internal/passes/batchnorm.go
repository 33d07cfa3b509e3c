package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// expandBatchNorm turns stored statistics into a multiplication and an
// addition, which foldAffine then moves into a convolution's weights.
func expandBatchNorm(g *graph.Graph) {
	var nodes []*graph.Node
	for _, n := range g.Nodes {
		norm, ok := n.Kernel.(ops.BatchNorm)
		if !ok || !allConstant(n.Inputs[1:]) {
			nodes = append(nodes, n)
			continue
		}
		x, y := n.Inputs[0], n.Outputs[0]
		scale, shift := norm.Affine(ops.Operands(n.Inputs))
		perChannel := slices.Repeat(tensor.Shape{1}, len(x.Shape))
		perChannel[1] = x.Shape[1]
		scaled := &graph.Value{Name: y.Name + "/scaled", Tensor: y.Tensor}
		nodes = append(nodes,
			&graph.Node{Name: n.Name, Op: "Mul", Kernel: ops.Mul, Outputs: []*graph.Value{scaled},
				Inputs: []*graph.Value{x, constant(y.Name+"/scale", perChannel, scale)}},
			&graph.Node{Name: n.Name, Op: "Add", Kernel: ops.Add, Outputs: n.Outputs,
				Inputs: []*graph.Value{scaled, constant(y.Name+"/shift", perChannel, shift)}})
	}
	g.Nodes = nodes
}
