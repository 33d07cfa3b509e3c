package cpu

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// matrices is a batch of them, with rows that lie together.
type matrices struct {
	view
	starts []uint32
	pitch  int
}

func (b *builder) matrices(x view, batch tensor.Shape) *matrices {
	rank := len(x.shape)
	own := x.shape[:rank-2]
	return &matrices{x, b.table(batch, own.Stretch(x.strides, len(batch))), x.strides[rank-2]}
}

func (b *builder) operand(v value, batch tensor.Shape) *matrices {
	rank := len(v.Shape)
	x := b.along(v, rank-1)
	if x.strides[rank-2] == 0 { // a product would take that for packed weights
		x = b.rearrange(x, modelOrder(rank), 1)
	}
	return b.matrices(x, batch)
}

func (m *matrices) row(matrix, row int) int { return int(m.starts[matrix]) + row*m.pitch }

// rowsTogether is how many rows of one matrix an item takes.
const rowsTogether = 48

func (b *builder) matMul(n *graph.Node) {
	v := n.Outputs[0]
	batch, rows, columns := v.Shape.Matrices()
	left, right := b.operand(n.Inputs[0], batch), b.operand(n.Inputs[1], batch)
	result, _ := b.result(v, len(v.Shape)-1)
	y, blocks, panels := b.matrices(result, batch), ceilDiv(rows, rowsTogether), b.panels(columns)
	p := b.plainProduct(min(rows, rowsTogether), left.pitch, left.shape[len(left.shape)-1])
	b.loop(batch.Count()*blocks, v.Shape.Count()*p.words/b.lanes, func(_, item int) {
		matrix := item / blocks
		first, count := part(rows, blocks, item%blocks)
		p.across(kernel.Product{A: left.at(left.row(matrix, first)), B: right.at(right.row(matrix, 0)), BPitch: right.pitch,
			C: y.at(y.row(matrix, first)), CPitch: y.pitch}, panels, count)
	}, left.view, right.view, result)
}

// attention keeps the scores of only a few queries at a time.
func (b *builder) attention(n *graph.Node, k ops.Attention) {
	v := n.Outputs[0]
	batch, queries, width := v.Shape.Matrices()
	_, depth, keys := n.Inputs[ops.AttentionKeys].Shape.Matrices()
	q, key, values := b.operand(n.Inputs[ops.AttentionQueries], batch), b.operand(n.Inputs[ops.AttentionKeys], batch), b.operand(n.Inputs[ops.AttentionValues], batch)
	mask, steps := &matrices{}, ops.Epilogue{{Kind: ops.Affine, A: k.Scale}}
	if given := n.Input(ops.AttentionMask); given != nil {
		x := b.floats(given).broadcast(slices.Concat(batch, tensor.Shape{queries, keys}))
		if !x.liesAlong(len(batch) + 1) {
			x = b.rearrange(x, modelOrder(len(x.shape)), 1)
		}
		mask, steps = b.matrices(x, batch), append(steps, ops.Activation{Kind: ops.Residual})
	}
	// Heads go side by side, as the layer that follows takes them.
	order := modelOrder(len(v.Shape))
	if heads := len(batch) - 1; heads >= 0 {
		order[heads], order[heads+1] = order[heads+1], order[heads]
	}
	b.views[v] = b.create(v.Shape, 4, order, b.lanes)
	y, blocks, most := b.matrices(b.views[v], batch), ceilDiv(queries, rowsTogether), min(queries, rowsTogether)

	vectors := ceilDiv(keys, b.lanes)
	pitch := 4 * b.lanes * vectors
	scratch, then, softmax, rows := b.scratch(most*pitch), b.epilogue(steps), b.kernels.Softmax, b.rowsOf(keys)
	score, mix := b.plainProduct(most, q.pitch, depth), b.plainProduct(most, pitch, keys)
	keyPanels, valuePanels := b.panels(keys), b.panels(width)
	b.loop(batch.Count()*blocks, batch.Count()*queries*vectors*(depth+width), func(worker, item int) {
		matrix, scores := item/blocks, scratch.at(worker*scratch.strides[0])
		first, count := part(queries, blocks, item%blocks)
		score.across(kernel.Product{A: q.at(q.row(matrix, first)), B: key.at(key.row(matrix, 0)), BPitch: key.pitch, C: scores, CPitch: pitch}, keyPanels, count)
		area := kernel.Map{Out: scores, OutPitch: pitch, Rows: count, Vectors: vectors}
		if mask.buffer != nil {
			area.Other, area.OtherPitch = mask.at(mask.row(matrix, first)), mask.pitch
		}
		then.apply(area)
		c := rows
		c.In, c.Out, c.InPitch, c.OutPitch, c.Count = scores, scores, pitch, pitch, count
		softmax(c)
		for row := 0; k.ZeroNaN && row < count; row++ {
			if weights := tensor.View[float32](bytesAt(scores, row*pitch, pitch)); weights[0] != weights[0] {
				clear(weights)
			}
		}
		mix.across(kernel.Product{A: scores, B: values.at(values.row(matrix, 0)), BPitch: values.pitch, C: y.at(y.row(matrix, first)), CPitch: y.pitch}, valuePanels, count)
	}, q.view, key.view, values.view, mask.view, y.view, scratch)
}
