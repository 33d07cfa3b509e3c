package cpu

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
)

func (b *builder) elementwise(n *graph.Node, k ops.Elementwise) bool {
	combine := map[ops.Operation]func(kernel.Map){
		ops.Add: b.kernels.Add, ops.Sub: b.kernels.Sub, ops.Mul: b.kernels.Mul, ops.Div: b.kernels.Div, ops.Max: b.kernels.Max, ops.Min: b.kernels.Min,
		ops.Leak: b.kernels.Leak,
	}[k.Op]
	v := n.Outputs[0]
	if combine == nil && (k.Op != ops.Copy || len(k.Then) == 0) || len(v.Shape) == 0 {
		return false
	}
	if k.Op == ops.Copy && b.relabel(n.Inputs[0], v, k.Then) {
		return true
	}
	var inputs []view
	for _, input := range n.Inputs {
		inputs = append(inputs, b.floats(input).broadcast(v.Shape))
	}
	then := b.epilogue(k.Then)
	if combine != nil {
		then.passes = slices.Insert(then.passes, 0, pass{run: combine})
	}
	b.views[v] = b.mapAll(v, 4, then.apply, inputs...)
	return true
}

// mapAll adds a step that applies a routine to one or two views of one shape, which have an axis or more.
// The result has elements of the given size, and is laid out like them. It is for v, unless that is nil.
func (b *builder) mapAll(v value, size int, run func(kernel.Map), inputs ...view) view {
	const leastWorthPadding = 4
	shape, like := inputs[0].shape, inputs[0]
	for _, x := range inputs[1:] {
		if !x.constant && (like.constant || like.isRepeated()) {
			like = x
		}
	}
	order := like.order()
	axis := order[len(order)-1]
	flat := shape[axis] < leastWorthPadding || !slices.ContainsFunc(inputs, func(x view) bool { return !x.isDense(order) })

	var y view
	switch h, hasHome := b.homes[v]; {
	case hasHome && h.axis == axis:
		y, _ = b.result(v, axis)
		flat = false
	case flat:
		y = b.create(shape, size, order, 1)
	default:
		y = b.create(shape, size, order, b.lanes)
	}
	for i, x := range inputs {
		if flat && !x.isDense(order) || shape[axis] > 1 && x.strides[axis] != x.size {
			inputs[i] = b.rearrange(x, order, 1)
		}
	}
	views, lanes := append([]view{y}, inputs...), b.lanes
	b.eachBlock(nest(order, views...), blockElements, func(k block) {
		run(kernel.Map{Out: k.at[0], In: k.at[1], Other: k.at[2], Rows: k.rows.count, Vectors: ceilDiv(k.columns.count, lanes),
			OutPitch: k.rows.steps[0], InPitch: k.rows.steps[1], OtherPitch: k.rows.steps[2]})
	}, views...)
	return y
}

func (x view) isRepeated() bool {
	for axis, size := range x.shape {
		if size > 1 && x.strides[axis] == 0 {
			return true
		}
	}
	return false
}
