package dispatch

import (
	"fmt"

	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Conv]{lower: (*builder).conv, refuse: func(n *graph.Node, k ops.Conv) string {
		if !graph.AllConstant([]value{n.Inputs[ops.ConvWeights], n.Input(ops.ConvBias)}) {
			return "its weights come with the request"
		}
		return refuseWindow(k.Window)
	}, wish: func(b *builder, n *graph.Node, k ops.Conv) {
		x := n.Inputs[ops.ConvInput]
		b.ask(x, wish{axis: k.ChannelAxis(x.Shape), half: true})
		if residual := n.Input(ops.ConvResidual); residual != nil {
			b.ask(residual, wish{axis: k.ChannelAxis(residual.Shape), half: b.wishFor(n.Outputs[0]).half})
		}
	}})
}

func (b *builder) conv(n *graph.Node, k ops.Conv) {
	var residual view
	var residualPitch int
	if v := n.Input(ops.ConvResidual); v != nil {
		residual, residualPitch = b.pixels(v, k.ChannelAxis(v.Shape), anyPrecision)
	}
	s := b.slide(n, k.Window, k.ChannelAxis(nil), weightsPrecision)
	s.set(flag(residual.half))
	s.Epilogue, s.Sizes = k.Then, append(s.Sizes, words(residual.offset/4, residualPitch/4)...)

	weights := n.Inputs[ops.ConvWeights]
	outputs, inputs := weights.Shape[0], weights.Shape[1]
	matrix, bias := weightMatrix{inputs: inputs, columns: 4 * s.outQuads, element: tensor.Float32}, n.Input(ops.ConvBias)
	if b.Half {
		matrix.element = tensor.Float16
	}
	s.Product = Dims{s.pixels, matrix.columns, 4 * s.inQuads * k.Taps()}
	grid, onBytes := b.asBytes[n.Inputs[ops.ConvInput]]
	switch {
	case k.Groups == outputs && inputs == 1:
		s.Shader = "conv_depthwise"
	case k.Groups > 1:
		s.Shader = "conv_grouped"
		s.set(k.Groups, inputs, outputs/k.Groups)
	case onBytes:
		matrix.byColumns, matrix.element = true, tensor.Int8
		s.Sizes = append(s.Sizes, uint32(uint8(grid.Zero))*0x01010101)
		s.choose(b.matrixKernels(s, b.Matrix.onBytes()))
	case b.Matrix != nil:
		matrix.inputs, matrix.byColumns = 4*s.inQuads, true
		s.choose(b.matrixKernels(s, b.Matrix.onHalves()))
	default:
		matrix.inputs = 4 * s.inQuads
		s.choose(b.tiledKernels(s, k.Taps()))
	}
	steps := b.weightSteps[weights]
	packed := b.layerWeights(k.Taps()*matrix.inputs*matrix.columns*matrix.element.Size(), weights, fmt.Sprint(weights.Shape, matrix),
		func() []byte { return matrix.pack(weights.Tensor, steps) })
	packed.Type, s.Grids[1] = matrix.element, residual.grid
	if b.CheckRange && matrix.element == tensor.Float16 {
		b.plan.Range.weights = append(b.plan.Range.weights, weights.Tensor)
	}
	if onBytes {
		s.Buffers = append(s.Buffers, packed, b.biasAndScale(weights, bias, grid), residual.buffer)
	} else {
		s.Buffers = append(s.Buffers, packed, b.perChannel(bias, outputs, 0), residual.buffer)
	}
	s.FLOPs = 2 * float64(s.pixels) * float64(weights.Shape.Count())
	if s.Bytes += float64(packed.Size); residual.buffer != nil {
		s.Bytes += residual.bytes()
	}
	b.add(&s.Step)
}

// choose takes the first kernel, which is the one expected to be fastest, and leaves the others for tuning.
func (s *Step) choose(kernels []Kernel) { s.Kernel, s.Alternatives = kernels[0], kernels[1:] }

// weightMatrix is how a kernel wants its weights: a row for each tap and input channel,
// and a column for each output channel, with zeros as padding.
type weightMatrix struct {
	inputs, columns int // inputs is the rows for each tap
	byColumns       bool
	element         tensor.Type
}

// pack stores int8 weights as multiples of each output channel's step.
func (m weightMatrix) pack(weights tensor.Tensor, steps []float32) []byte {
	switch m.element {
	case tensor.Int8:
		return arrange(m, weights, func(output int, w float32) int8 { return int8grid.Byte(w, steps[output]) })
	case tensor.Float16:
		return arrange(m, weights, func(_ int, w float32) uint16 { return tensor.HalfBits(w) })
	}
	return arrange(m, weights, func(_ int, w float32) float32 { return w })
}

func arrange[T tensor.Number](m weightMatrix, weights tensor.Tensor, convert func(output int, w float32) T) []byte {
	outputs, inputs, taps := weights.Shape[0], weights.Shape[1], weights.Shape[2:].Count()
	from, to, rowStride, columnStride := weights.Floats(), make([]T, taps*m.inputs*m.columns), m.columns, 1
	if m.byColumns {
		rowStride, columnStride = 1, taps*m.inputs
	}
	for output := range outputs {
		for tap := range taps {
			filter, column := from[output*inputs*taps+tap:], to[tap*m.inputs*rowStride+output*columnStride:]
			for input := range inputs {
				column[input*rowStride] = convert(output, filter[input*taps])
			}
		}
	}
	return tensor.AsBytes(to)
}
