package synthetic

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// convGain makes up for most of what a ReLU takes away.
const convGain = 1.5

func (b *builder) bias(count int) []float32 { return uniform(b.random, count, -0.25, 0.25) }

func (b *builder) conv(x value, outputs, size, stride int) value {
	c := convolution{inputs: x.shape[1], outputs: outputs, groups: 1, side: x.shape[2], size: size, stride: stride}
	m := b.draw(outputs, c.taps(), convGain)
	return b.convolve(x, c, m, b.weights(m, 0, outputs, c.inputs, size, size))
}

// depthwiseConv stays in float in an int8 model, as compress.Quantize leaves it.
func (b *builder) depthwiseConv(x value, stride int) value {
	channels := x.shape[1]
	c := convolution{inputs: channels, outputs: channels, groups: channels, side: x.shape[2], size: 3, stride: stride}
	m := b.draw(channels, c.taps(), convGain)
	return b.convolve(x, c, m, b.stored(m.numbers, channels, 1, c.size, c.size))
}

func (b *builder) convolve(x value, c convolution, m matrix, weights *graph.Value) value {
	bias, pad := b.bias(c.outputs), c.size/2
	attrs := graph.Attrs{"group": c.groups, "strides": []int{c.stride, c.stride}, "pads": []int{pad, pad, pad, pad}}
	y := value{node: b.op("Conv", attrs, x.node, weights, b.stored(bias, c.outputs)), shape: []int{1, c.outputs, c.outputSide(), c.outputSide()}}
	if b.answered {
		y.data = c.apply(x.data, m.numbers, bias)
	}
	b.example.MultiplyAdds += int64(tensor.Shape(y.shape).Count() * c.taps())
	return y
}

func (b *builder) linear(x value, outputs int) value {
	tokens, inputs := x.shape[1], x.shape[2]
	m, bias := b.draw(outputs, inputs, 1), b.bias(outputs)
	byInput := matrix{codes: transposed(m.codes, outputs), scales: m.scales, numbers: transposed(m.numbers, outputs)}
	product := b.op("MatMul", nil, x.node, b.weights(byInput, 1, inputs, outputs))
	b.example.MultiplyAdds += int64(tokens * inputs * outputs)
	return value{b.op("Add", nil, product, b.stored(bias, outputs)), []int{1, tokens, outputs}, project(x.data, m.numbers, bias)}
}

func (b *builder) add(x, y value) value {
	return value{b.op("Add", nil, x.node, y.node), x.shape, sum(x.data, y.data)}
}

func (b *builder) relu(x value) value {
	return value{b.op("Relu", nil, x.node), x.shape, mapped(x.data, func(v float32) float32 { return max(v, 0) })}
}

func (b *builder) relu6(x value) value {
	return value{b.op("Clip", nil, x.node, scalar(0), scalar(6)), x.shape, mapped(x.data, func(v float32) float32 { return min(max(v, 0), 6) })}
}

// gelu is spelt out as PyTorch exports it.
func (b *builder) gelu(x value) value {
	gate := b.op("Add", nil, b.op("Erf", nil, b.op("Div", nil, x.node, scalar(math.Sqrt2))), scalar(1))
	node := b.op("Mul", nil, b.op("Mul", nil, x.node, gate), scalar(0.5))
	return value{node, x.shape, mapped(x.data, func(v float32) float32 { return v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2 })}
}

func (b *builder) layerNorm(x value) value {
	width := x.shape[2]
	gain, bias := uniform(b.random, width, 0.5, 1.5), b.bias(width)
	node := b.op("LayerNormalization", graph.Attrs{"epsilon": float32(epsilon)}, x.node, b.stored(gain, width), b.stored(bias, width))
	return value{node, x.shape, layerNorm(x.data, gain, bias)}
}

func (b *builder) attend(queries, keys, values value, depth int) value {
	tokens, width := queries.shape[1], queries.shape[2]
	heads := width / depth
	reshape := func(x *graph.Value, sizes ...int) *graph.Value {
		return b.op("Reshape", nil, x, constant(tensor.Int64, tensor.Shape{len(sizes)}, int64s(sizes)...))
	}
	transpose := func(x *graph.Value, order ...int) *graph.Value {
		return b.op("Transpose", graph.Attrs{"perm": order}, x)
	}
	byHead := func(x value, order ...int) *graph.Value {
		return transpose(reshape(x.node, 1, tokens, heads, depth), order...)
	}
	scores := b.op("MatMul", nil, byHead(queries, 0, 2, 1, 3), byHead(keys, 0, 2, 3, 1))
	shares := b.op("Softmax", graph.Attrs{"axis": -1}, b.op("Div", nil, scores, scalar(float32(math.Sqrt(float64(depth))))))
	mixed := b.op("MatMul", nil, shares, byHead(values, 0, 2, 1, 3))
	b.example.MultiplyAdds += int64(2 * tokens * tokens * width)
	a := attention{tokens: tokens, heads: heads, keyHeads: heads, depth: depth}
	return value{reshape(transpose(mixed, 0, 2, 1, 3), 1, tokens, width), queries.shape, a.apply(queries.data, keys.data, values.data)}
}

func int64s(sizes []int) (wide []int64) {
	for _, size := range sizes {
		wide = append(wide, int64(size))
	}
	return wide
}
