package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// busyInvocations is enough work to fill a small GPU; below it, tiles shrink.
const busyInvocations = 16384

// sliding is a step built on shaders/window.glsl, by default with one invocation for each output quad.
type sliding struct {
	Step
	pixels, outQuads int
}

func (b *builder) slide(n *graph.Node, w ops.Window, activation ops.Activation) *sliding {
	x, y := n.Inputs[0], n.Outputs[0]
	s := &sliding{pixels: y.Shape.Count() / y.Shape[1], outQuads: b.paddedChannels(y.Shape[1]) / 4}
	s.Step = Step{
		Constants: constants(workgroupSize, activation, flag(b.Half),
			w.Y.Size, w.X.Size, w.Y.Stride, w.X.Stride, w.Y.Dilation, w.X.Dilation, w.Y.PadBefore, w.X.PadBefore),
		Push:       words(s.pixels, w.Y.Out, w.X.Out, s.outQuads, w.Y.In, w.X.In, b.paddedChannels(x.Shape[1])/4),
		Workgroups: ceilDiv(s.pixels*s.outQuads, workgroupSize),
		Buffers:    []*Buffer{b.create(y, true).buffer, b.asPacked(x)},
	}
	return s
}

func (s *sliding) specialise(values ...int) { s.Constants = append(s.Constants, words(values...)...) }

func (b *builder) pool(n *graph.Node, k ops.Pool) {
	s := b.slide(n, k.Window, ops.Activation{})
	s.Shader = "pool"
	s.specialise(flag(k.Max), flag(k.CountPadding), k.Y.PadAfter, k.X.PadAfter)
	b.add(&s.Step)
}

func (b *builder) conv(n *graph.Node, k ops.Conv) {
	weights, bias := n.Inputs[ops.ConvWeights], n.Input(ops.ConvBias)
	if !weights.IsConstant() || bias != nil && !bias.IsConstant() {
		b.refuse(n, "convolutions with run-time weights")
		return
	}
	var residual *Buffer
	if v := n.Input(ops.ConvResidual); v != nil {
		residual = b.asPacked(v)
	}
	s := b.slide(n, k.Window, k.Activation)
	s.specialise(flag(residual != nil))

	outputs, inputs := weights.Shape[0], weights.Shape[1]
	matrix := weightMatrix{inputs: inputs, blockRows: 1, blockColumns: 4 * s.outQuads}
	switch {
	case k.Groups == outputs && inputs == 1:
		s.Shader = "conv_depthwise"
	case k.Groups > 1:
		s.Shader = "conv_grouped"
		s.specialise(k.Groups, inputs, outputs/k.Groups)
	case b.Matrix != nil:
		matrix.inputs = b.paddedChannels(inputs)
		tile := b.Matrix.use(s, k.Taps()*matrix.inputs)
		matrix.blockRows, matrix.blockColumns = tile.K, tile.N
	default:
		matrix.inputs = b.paddedChannels(inputs)
		s.useRegisterTiles()
	}

	paddedBias := tensor.New(tensor.Float32, tensor.Shape{4 * s.outQuads})
	if bias != nil {
		copy(paddedBias.Data, bias.Data)
	}
	packed := matrix.pack(weights.Tensor, 4*s.outQuads).As(b.packedType())
	s.Buffers = append(s.Buffers, b.constant(packed.Data), b.constant(paddedBias.Data), residual)
	b.add(&s.Step)
}

func (s *sliding) useRegisterTiles() {
	pixels, quads := 1, 1
	invocations := func() int { return ceilDiv(s.pixels, pixels) * s.outQuads / quads }
	if s.pixels >= 4 && invocations() >= busyInvocations {
		pixels = 4
	}
	if s.outQuads%2 == 0 && invocations() >= busyInvocations {
		quads = 2
	}
	s.Shader, s.Workgroups = "conv_tiled", ceilDiv(invocations(), workgroupSize)
	s.specialise(pixels, quads)
}

// weightMatrix is how a kernel wants its weights: a row for each tap and input channel, and a
// column for each output channel. It is stored in blocks, down and then across, each by columns, with zeros as padding.
type weightMatrix struct {
	inputs                  int // rows for each tap
	blockRows, blockColumns int
}

func (m weightMatrix) pack(weights tensor.Tensor, columns int) tensor.Tensor {
	outputs, inputs, taps := weights.Shape[0], weights.Shape[1], weights.Shape[2:].Count()
	blocksDown := ceilDiv(taps*m.inputs, m.blockRows)
	packed := tensor.New(tensor.Float32, tensor.Shape{ceilDiv(columns, m.blockColumns), blocksDown, m.blockColumns, m.blockRows})
	from, to, strides := weights.Floats(), packed.Floats(), packed.Shape.Strides()
	for output := range outputs {
		column := to[output/m.blockColumns*strides[0]+output%m.blockColumns*strides[2]:]
		for input := range inputs {
			for tap, w := range from[(output*inputs+input)*taps:][:taps] {
				row := tap*m.inputs + input
				column[row/m.blockRows*strides[1]+row%m.blockRows] = w
			}
		}
	}
	return packed
}
