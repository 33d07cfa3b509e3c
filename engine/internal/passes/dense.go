package passes

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// denseToConv treats a matrix times constant weights as a convolution over one
// pixel, so that it shares convolution's fusions and tuned kernels.
func denseToConv(g *graph.Graph) {
	for _, n := range g.Nodes {
		m, ok := n.Kernel.(ops.MatMul)
		if !ok || !allConstant(n.Inputs[1:]) {
			continue
		}
		x, b, c := n.Inputs[0], n.Inputs[1], n.Input(2)
		plainRows := len(x.Shape) == 2 && x.Shape[0] == m.M && m.A.Column == 1
		if !plainRows || len(b.Shape) != 2 || b.Shape.Count() == 0 || m.C.Row != 0 {
			continue
		}
		weights, bias, source := make([]float32, m.N*m.K), make([]float32, m.N), b.Floats()
		for column := range m.N {
			for k := range m.K {
				weights[column*m.K+k] = m.Alpha * source[k*m.B.Row+column*m.B.Column]
			}
			if c != nil {
				bias[column] = m.Beta * c.Floats()[column*m.C.Column]
			}
		}
		n.Kernel = ops.Conv{Window: ops.PointWindow(), Groups: 1}
		n.Inputs = []*graph.Value{x,
			constant(b.Name, tensor.Shape{m.N, m.K}, weights), constant(b.Name+"/bias", tensor.Shape{m.N}, bias)}
	}
}
