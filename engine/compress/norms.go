package compress

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
)

// foldNorms merges each batch norm into the layer before it, so that weights are quantised and pruned as they act.
func foldNorms(g *graph.Graph) {
	web := linksOf(g)
	rebuild(g, func(_ *editor, n *graph.Node) *graph.Node {
		if n.Op != "BatchNormalization" || len(n.Outputs) != 1 || web.onlyReader(n.Inputs[0]) != n {
			return n
		}
		l, ok := layerOf(web.maker[n.Inputs[0]])
		if !ok || l.Op == "MatMul" || slices.ContainsFunc(n.Inputs[1:], func(v value) bool { return !isFloats(v) || v.Shape.Count() != l.outputs() }) {
			return n
		}
		scale, offset, mean, variance := n.Inputs[1].Floats(), n.Inputs[2].Floats(), n.Inputs[3].Floats(), n.Inputs[4].Floats()
		gains, bias := make([]float32, l.outputs()), l.bias()
		for c := range gains {
			gains[c] = scale[c] / float32(math.Sqrt(float64(variance[c]+graph.Attr(n, "epsilon", float32(1e-5)))))
			bias[c] = (bias[c]-mean[c])*gains[c] + offset[c]
		}
		l.Inputs[1] = constant(l.weights().Name, l.weights().Clone())
		weights := l.weights().Floats()
		l.eachWeight(func(at, out, _, _ int) { weights[at] *= gains[out] })
		l.setBias(bias)
		l.Outputs = n.Outputs
		return nil
	})
}
