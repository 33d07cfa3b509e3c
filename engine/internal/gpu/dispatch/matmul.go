package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.MatMul]{lower: func(b *builder, n *graph.Node, _ ops.MatMul) {
		y := n.Outputs[0]
		b.multiply(b.result(y, len(y.Shape)-1), b.onDevice(n.Inputs[0]), b.onDevice(n.Inputs[1]))
	}, refuse: func(n *graph.Node, _ ops.MatMul) string { return refuseElementwise(n, ops.Elementwise{Op: ops.Mul}) }})
}

// onDevice returns v for a kernel that reads it many times over, which is slow from host memory.
func (b *builder) onDevice(v value) view {
	x := b.read(v)
	if x.buffer.Heap == Upload {
		return b.copyTo(b.create(x.shape, noAxis, false), x)
	}
	return x
}

// multiply writes left·right to y, whose last axis is the padded one.
func (b *builder) multiply(y, left, right view) {
	const band = 4
	batch, rows, columns := y.shape.Matrices()
	depth, rowAxis, columnAxis := left.shape[len(left.shape)-1], len(batch), len(batch)+1
	left, right = left.broadcast(slices.Concat(batch, tensor.Shape{rows, depth})), right.broadcast(slices.Concat(batch, tensor.Shape{depth, columns}))
	bands := y.narrowed(rowAxis, 0, ceilDiv(rows, band))
	rowsLeft := counter(bands, rowAxis, band)
	rowsLeft.offset = -rows
	b.run(walk{
		Step: Step{
			Kernel: Kernel{Shader: "matmul"},
			FLOPs:  2 * float64(y.shape.Count()) * float64(depth), Bytes: y.bytes() + left.bytes() + right.bytes(),
		},
		operands: []view{
			bands.restrided(bands, rowAxis, band*y.strides[rowAxis]),
			left.restrided(bands, rowAxis, band*left.strides[rowAxis]).restrided(bands, columnAxis, 0),
			right.restrided(bands, rowAxis, 0),
			rowsLeft,
		},
		ownSizes: []int{depth, y.strides[rowAxis], left.strides[rowAxis], left.strides[columnAxis], right.strides[rowAxis]},
		reach:    [4][]int{2: {right.strides[rowAxis]}},
	})
}
