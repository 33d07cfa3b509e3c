package passes

import (
	"fmt"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// denseToConv treats rows times constant weights as a convolution over one
// pixel each, so that they share convolution's fusions and tuned kernels.
func denseToConv(w *web, n *graph.Node) {
	if _, ok := n.Kernel.(ops.MatMul); !ok {
		return
	}
	b := n.Inputs[1]
	batch, inputs, outputs := b.Shape.Matrices()
	if !b.IsConstant() || b.Type != tensor.Float32 || batch.Count() != 1 || b.Shape.Count() == 0 {
		return
	}
	weights, err := rewritten(w.derived, b, fmt.Sprint("transposed ", inputs), nil, func(to, from []float32) { transpose(to, from, inputs, outputs) })
	if err != nil { // the product is right as it is
		return
	}
	n.Kernel = ops.Conv{Window: ops.PointWindow(), Groups: 1, Dense: true}
	n.Inputs = []value{n.Inputs[0], constant(b.Name, tensor.Shape{outputs, inputs}, weights)}
}

func transpose(weights, source []float32, inputs, outputs int) {
	const band = 16 // rows at a time, so that both sides use whole cache lines
	for first := 0; first < inputs; first += band {
		for column := range outputs {
			for row := first; row < min(first+band, inputs); row++ {
				weights[column*inputs+row] = source[row*outputs+column]
			}
		}
	}
}
