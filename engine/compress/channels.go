package compress

import (
	"maps"
	"slices"

	"edged/engine/internal/graph"
)

// bundle is channels that one layer makes and others read, with nothing between that mixes them or passes them on.
// So any of them can go. Channels that join a residual sum, a concatenation or an output form no bundle.
type bundle struct {
	maker   layer
	between []*graph.Node
	readers []layer // all of the same value
}

var (
	elementwise = []string{"Abs", "Add", "Clip", "Div", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Max", "Min",
		"Mish", "Mul", "Neg", "Pow", "PRelu", "Relu", "Sigmoid", "Softplus", "Sqrt", "Sub", "Tanh"}
	withinChannels = []string{"AveragePool", "BatchNormalization", "GlobalAveragePool", "GlobalMaxPool", "InstanceNormalization", "MaxPool"}
)

func bundlesOf(g *graph.Graph) (bundles []bundle) {
	web := linksOf(g)
	for _, l := range layersOf(g) {
		if b, ok := follow(l, web); ok {
			bundles = append(bundles, b)
		}
	}
	return bundles
}

func follow(maker layer, web links) (b bundle, ok bool) {
	b.maker = maker
	values := []value{maker.Outputs[0]}
	for i := 0; i < len(values); i++ {
		for _, n := range web.readers[values[i]] {
			l, isLayer := layerOf(n)
			switch {
			case isLayer && l.groups == 1 && (l.Op == "Conv") == (maker.Op == "Conv"):
				b.readers = append(b.readers, l)
			case n == nil || len(n.Outputs) > 1 || !b.passesThrough(n):
				return b, false
			case !slices.Contains(b.between, n):
				b.between, values = append(b.between, n), append(values, n.Outputs[0])
			}
		}
	}
	for _, n := range b.between {
		if slices.ContainsFunc(n.Inputs, func(v value) bool { return v != nil && !isFloats(v) && !slices.Contains(values, v) }) {
			return b, false
		}
	}
	return b, maker.groups == 1 && len(inputsOf(b.readers)) == 1 && maker.outputs() >= 2*channelStep
}

func (b bundle) passesThrough(n *graph.Node) bool {
	if l, isLayer := layerOf(n); isLayer {
		return b.maker.Op == "Conv" && l.isDepthwise() && l.outputs() == l.groups
	}
	return slices.Contains(elementwise, n.Op) || b.maker.Op != "MatMul" && slices.Contains(withinChannels, n.Op)
}

// keep cuts the other channels out of every tensor that has them.
func (b bundle) keep(kept []int) {
	channels, m := b.maker.outputs(), b.maker
	fromEnd := 1 // where the channels are in a tensor that is broadcast
	if m.Op == "Conv" {
		fromEnd = len(m.weights().Shape) - 1
	}
	if m.Inputs[1] = take(m.weights(), m.out, kept); m.Input(2) != nil {
		m.Inputs[2] = take(m.Inputs[2], len(m.Inputs[2].Shape)-1, kept)
	}
	for _, n := range b.between {
		for i, v := range n.Inputs {
			if !isFloats(v) {
				continue
			}
			axis := 0
			if slices.Contains(elementwise, n.Op) {
				axis = len(v.Shape) - fromEnd
			}
			if axis >= 0 && v.Shape[axis] == channels {
				n.Inputs[i] = take(v, axis, kept)
			}
		}
		if n.Op == "Conv" {
			n.Attrs = maps.Clone(n.Attrs)
			n.Attrs["group"] = len(kept)
		}
	}
	for _, l := range b.readers {
		l.Inputs[1] = take(l.weights(), l.in, kept)
	}
}
