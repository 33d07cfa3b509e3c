package compress

import (
	"errors"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// leastWeights keeps settings, such as a Resize's scales, from being taken for weights.
const leastWeights = 64

// Halve stores the weights as fp16. The graph still computes in float32, and leaves the arithmetic to each device.
func (m *Model) Halve() (*Model, error) {
	const largestHalf = 65504
	if isQuantized(m.graph) {
		return nil, errQuantized
	}
	halved, widened := m.clone(), map[value]value{}
	rebuild(halved.graph, func(e *editor, n *graph.Node) *graph.Node {
		for i, v := range n.Inputs {
			if widened[v] == nil && isFloats(v) && v.Shape.Count() >= leastWeights && max(slices.Max(v.Floats()), -slices.Min(v.Floats())) <= largestHalf {
				widened[v] = e.add("Cast", graph.Attrs{"to": tensor.Float32.ONNX()}, constant(v.Name, v.As(tensor.Float16)))
			}
			if widened[v] != nil {
				n.Inputs[i] = widened[v]
			}
		}
		return n
	})
	if len(widened) == 0 {
		return nil, errors.New("the model has no float32 weights")
	}
	halved.note = "weights stored as fp16"
	return halved, nil
}
