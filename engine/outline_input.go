package engine

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Scaling is input*Scale + Shift. Where channels have figures of their own, it has their means.
type Scaling struct{ Scale, Shift float64 }

// scalingOf follows an input through the arithmetic with constants that comes before anything else reads it.
func scalingOf(g *graph.Graph, input *graph.Value) Scaling {
	scaling := Scaling{Scale: 1}
	constants := map[*graph.Value]tensor.Tensor{}
	value := input
	for _, n := range g.Nodes {
		if literal, ok := n.Attrs["value"].(tensor.Tensor); ok && n.Op == "Constant" && len(n.Outputs) == 1 {
			constants[n.Outputs[0]] = literal
		}
		if !slices.Contains(n.Inputs, value) || n.Op == "Shape" {
			continue
		}
		if len(n.Outputs) != 1 || !scaling.apply(n, value, constants) {
			break
		}
		value = n.Outputs[0]
	}
	return scaling
}

// apply reports false if n does more to value than move it, scale it or shift it.
func (s *Scaling) apply(n *graph.Node, value *graph.Value, constants map[*graph.Value]tensor.Tensor) bool {
	isFirst := n.Input(0) == value
	if slices.Contains([]string{"Identity", "Cast", "Transpose", "QuantizeLinear", "DequantizeLinear"}, n.Op) {
		return isFirst
	}
	other := n.Input(0)
	if isFirst {
		other = n.Input(1)
	}
	figure, ok := meanOfChannels(other, constants)
	switch {
	case !ok:
		return false
	case n.Op == "Add":
		s.Shift += figure
	case n.Op == "Sub" && isFirst:
		s.Shift -= figure
	case n.Op == "Mul":
		s.Scale *= figure
		s.Shift *= figure
	case n.Op == "Div" && isFirst && figure != 0:
		s.Scale /= figure
		s.Shift /= figure
	default:
		return false
	}
	return true
}

// meanOfChannels reads a constant that has one number, or one for each of three channels.
func meanOfChannels(v *graph.Value, constants map[*graph.Value]tensor.Tensor) (float64, bool) {
	if v == nil {
		return 0, false
	}
	t := constants[v]
	if v.IsConstant() {
		t = v.Tensor
	}
	if t.Type != tensor.Float32 && t.Type != tensor.Float16 {
		return 0, false
	}
	count := len(t.Data) / t.Type.Size()
	if count != 1 && count != 3 {
		return 0, false
	}
	sum := 0.0
	for _, figure := range t.As(tensor.Float32).Floats() {
		sum += float64(figure)
	}
	return sum / float64(count), true
}
