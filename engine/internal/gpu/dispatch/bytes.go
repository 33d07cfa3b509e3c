package dispatch

import (
	"fmt"
	"maps"

	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// findBytes chooses the feature maps of a quantised model to store as int8: those read
// only by convolutions that can multiply them so, or that add them as a residual.
func (b *builder) findBytes(g *graph.Graph) {
	if b.Matrix == nil || len(b.runnableTiles(b.Matrix.onBytes())) == 0 {
		return
	}
	b.asBytes, b.weightSteps = int8grid.Grids(g), map[value][]float32{}
	maps.DeleteFunc(b.asBytes, func(v value, _ int8grid.Grid) bool { return len(v.Shape) < 3 || v.Shape[1]%QuadBytes != 0 })
	for _, v := range g.Outputs {
		delete(b.asBytes, v)
	}
	for _, n := range g.Nodes {
		conv, isConv := n.Kernel.(ops.Conv)
		switch n.Kernel.(type) {
		case ops.View, ops.Strided:
			delete(b.asBytes, n.Outputs[0])
		}
		if conv.Dense {
			delete(b.asBytes, n.Outputs[0])
		}
		for i, v := range n.Inputs {
			if _, candidate := b.asBytes[v]; !candidate {
				continue
			}
			if isConv && !conv.Dense && i == ops.ConvInput && conv.Groups == 1 {
				b.weightSteps[n.Inputs[ops.ConvWeights]] = int8grid.KnownSteps(b.placeholders, n.Inputs[ops.ConvWeights])
			}
			if !isConv || conv.Dense || i != ops.ConvResidual && (conv.Groups > 1 || b.weightSteps[n.Inputs[ops.ConvWeights]] == nil) {
				delete(b.asBytes, v)
			}
		}
	}
}

func (b *builder) createBytes(shape tensor.Shape, grid int8grid.Grid) view {
	x := b.create(shape, 1, false)
	x.grid, x.buffer.Type, x.buffer.Size = grid, tensor.Int8, shape.Count()
	return x
}

// biasAndScale uploads what turns int32 sums back into floats. The bias makes up for the input's zero not being 0.
func (b *builder) biasAndScale(weights, bias value, input int8grid.Grid) *Buffer {
	steps, channels := b.weightSteps[weights], b.padded(weights.Shape[0])
	list := make([]float32, 2*channels)
	if bias != nil {
		copy(list, bias.Floats())
	}
	sums := derived.Fact(b.placeholders, weights.Data, fmt.Sprint("sums of ", len(steps)), func() []int { return sumsOfBytes(weights, steps) })
	for channel, step := range steps {
		list[channels+channel] = step * input.Step
		list[channel] -= list[channels+channel] * float32(sums[channel]*input.Zero)
	}
	data := tensor.AsBytes(list)
	return b.derived(Weights, len(data), data, fmt.Sprint("scales", channels), func() []byte { return data })
}

// sumsOfBytes adds up each output channel's weights, in steps.
func sumsOfBytes(weights value, steps []float32) []int {
	sums, depth := make([]int, len(steps)), weights.Shape[1:].Count()
	for channel, step := range steps {
		for _, w := range weights.Floats()[channel*depth:][:depth] {
			sums[channel] += int(int8grid.Byte(w, step))
		}
	}
	return sums
}

// roundOnce leaves the last rounding of a quantised result to the storing of it as int8.
func (s *Step) roundOnce() {
	last, step := len(s.Epilogue)-2, s.Grids[0].Step
	if last < 0 || s.Epilogue[last].Kind != ops.Quantize || s.Epilogue[last].A != step || s.Epilogue[last+1] != (ops.Activation{Kind: ops.Affine, A: step}) {
		return
	}
	s.Epilogue = s.Epilogue[:last].Then(ops.Activation{Kind: ops.Clamp, A: step * s.Epilogue[last].B, B: step * s.Epilogue[last].C})
}
