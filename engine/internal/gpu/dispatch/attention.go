package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Attention]{lower: (*builder).attention, wish: func(b *builder, n *graph.Node, k ops.Attention) {
		if !k.Cached && len(b.attentionKernels(n)) > 0 {
			for input, axis := range depthAxes(n) {
				b.ask(n.Inputs[input], wish{axis: axis, half: true})
			}
		}
	}})
}

func (b *builder) attention(n *graph.Node, k ops.Attention) {
	if k.Cached {
		b.attendToCache(n, k)
		return
	}
	if kernels := b.attentionKernels(n); len(kernels) > 0 {
		b.attendOnMatrices(n, k, kernels)
		return
	}
	queries, keys, values := b.onDevice(n.Inputs[ops.AttentionQueries]), b.onDevice(n.Inputs[ops.AttentionKeys]), b.onDevice(n.Inputs[ops.AttentionValues])
	var mask view
	if v := n.Input(ops.AttentionMask); v != nil {
		mask = b.read(v)
	}
	batch, rows, _ := queries.shape.Matrices()
	_, columns, _ := values.shape.Matrices()
	last := len(batch) + 1
	scores := b.create(slices.Concat(batch, tensor.Shape{rows, columns}), last, false)
	b.multiply(scores, queries, keys)
	weights := b.create(scores.shape, noAxis, false)
	b.softmax(weights, scores, mask, ops.Softmax{Axis: last}, k)
	b.multiply(b.headsSideBySide(n.Outputs[0]), weights, values)
}

// headsSideBySide lays a result out so that the transpose and reshape which follow attention move nothing.
func (b *builder) headsSideBySide(y value) view {
	order := make([]int, len(y.Shape))
	for axis := range order {
		order[axis] = axis
	}
	if heads := len(order) - 3; heads >= 0 {
		order[heads], order[heads+1] = heads+1, heads
	}
	b.views[y] = b.createOrdered(y.Shape, order, b.wishFor(y).half)
	return b.views[y]
}
