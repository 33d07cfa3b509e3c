package compress

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// layer is a convolution or a matrix product whose weights are float constants.
type layer struct {
	*graph.Node
	in, out int // the axes of the weights that go with input and output channels
	groups  int
}

func layerOf(n *graph.Node) (l layer, ok bool) {
	if n == nil || !isFloats(n.Input(1)) || n.Inputs[0].IsConstant() || len(n.Inputs[1].Data) == 0 {
		return l, false
	}
	rank, bias := len(n.Inputs[1].Shape), n.Input(2)
	l = layer{Node: n, in: 0, out: 1, groups: 1}
	switch n.Op {
	case "Conv":
		l.in, l.out, l.groups, ok = 1, 0, graph.Attr(n, "group", 1), rank >= 3
	case "Gemm":
		if graph.Attr(n, "transB", 0) != 0 {
			l.in, l.out = 1, 0
		}
		ok = rank == 2 && graph.Attr(n, "transA", 0) == 0 && graph.Attr(n, "alpha", float32(1)) == 1 && graph.Attr(n, "beta", float32(1)) == 1
	case "MatMul":
		ok = rank == 2
	}
	return l, ok && (bias == nil || isFloats(bias) && len(bias.Shape) > 0 && bias.Shape.Count() == l.outputs() && bias.Shape[len(bias.Shape)-1] == l.outputs())
}

func layersOf(g *graph.Graph) (layers []layer) {
	for _, n := range g.Nodes {
		if l, ok := layerOf(n); ok {
			layers = append(layers, l)
		}
	}
	return layers
}

func (l layer) weights() value    { return l.Inputs[1] }
func (l layer) inputs() int       { return l.weights().Shape[l.in] * l.groups }
func (l layer) outputs() int      { return l.weights().Shape[l.out] }
func (l layer) isDepthwise() bool { return l.groups > 1 && l.groups == l.inputs() }

// channelAxis is where the channels lie in the layer's input or output.
func (l layer) channelAxis(rank int) int {
	if l.Op == "Conv" {
		return 1
	}
	return rank - 1
}

// eachWeight visits the weights in the order that they are stored. A tap is a position in a convolution's window.
func (l layer) eachWeight(visit func(at, out, in, tap int)) {
	shape := l.weights().Shape
	taps, at := shape[2:].Count(), 0
	for first := range shape[0] {
		for second := range shape[1] {
			out, in := first, second+first/(shape[0]/l.groups)*shape[1]
			if l.out == 1 {
				out, in = second, first
			}
			for tap := range taps {
				visit(at, out, in, tap)
				at++
			}
		}
	}
}

// bias returns a copy of what the layer adds to each channel.
func (l layer) bias() []float32 {
	if b := l.Input(2); b != nil {
		return slices.Clone(b.Floats())
	}
	return make([]float32, l.outputs())
}

// setBias is not for a MatMul, which has none.
func (l layer) setBias(bias []float32) {
	l.Inputs = append(l.Inputs[:2:2], floats(l.weights().Name+".bias", tensor.Shape{len(bias)}, bias...))
}

// shift adds a number to each output channel. A MatMul can only if an Add of its bias follows it.
func (l layer) shift(by []float32, web links) {
	if l.Op != "MatMul" {
		bias := l.bias()
		for i := range bias {
			bias[i] += by[i]
		}
		l.setBias(bias)
		return
	}
	if next := web.onlyReader(l.Outputs[0]); next != nil && next.Op == "Add" {
		for i, v := range next.Inputs {
			if isFloats(v) && v.Shape.Equal(tensor.Shape{len(by)}) {
				next.Inputs[i] = constant(v.Name, v.Clone())
				for channel, amount := range by {
					next.Inputs[i].Floats()[channel] += amount
				}
			}
		}
	}
}
