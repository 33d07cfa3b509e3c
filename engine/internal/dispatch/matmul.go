package dispatch

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func (b *builder) matMul(n *graph.Node, k ops.MatMul) {
	left, leftBatch := b.matrices(n.Inputs[0], k.A.Batch, k.Batch)
	right, rightBatch := b.matrices(n.Inputs[1], k.B.Batch, k.Batch)
	var addend *Buffer
	if c := n.Input(2); c != nil {
		addend = b.asPlanar(c)
	}
	count := n.Outputs[0].Shape.Count()
	b.add(&Step{
		Shader:    "matmul",
		Constants: constants(workgroupSize, ops.Activation{}, flag(addend != nil)),
		Push: append(words(count, k.M, k.N, k.K, leftBatch, k.A.Row, k.A.Column, rightBatch, k.B.Row, k.B.Column, k.C.Row, k.C.Column),
			math.Float32bits(k.Alpha), math.Float32bits(k.Beta)),
		Workgroups: ceilDiv(count, workgroupSize),
		Buffers:    []*Buffer{b.create(n.Outputs[0], false).buffer, left, right, addend},
	})
}

// matrices returns v in a form whose batch one stride can walk. It is read many
// times over, so it is also moved out of host memory.
func (b *builder) matrices(v *graph.Value, own, batch tensor.Shape) (_ *Buffer, stride int) {
	buffer, size := b.asPlanar(v), v.Shape.Count()/own.Count()
	if own.Count() == 1 {
		own, batch = nil, nil
	} else {
		stride = size
	}
	if own.Count() == batch.Count() && buffer.Heap != Upload {
		return buffer, stride
	}
	from, to := slices.Concat(own, tensor.Shape{size}), slices.Concat(batch, tensor.Shape{size})
	spread := b.newBuffer(to.Count() * v.Type.Size())
	b.copy(to, planarOperand(spread, to), operand{buffer: buffer, strides: from.Stretch(from.Strides(), len(to))})
	return spread, stride
}
