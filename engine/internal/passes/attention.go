package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// recogniseAttention works back from the second product of softmax(scale * Q·K + mask)·V.
func recogniseAttention(w *web, n *graph.Node) {
	if _, ok := n.Kernel.(ops.MatMul); !ok || n.Outputs[0].Shape.Count() == 0 {
		return
	}
	attention := ops.Attention{Scale: 1}
	weights := w.beforeBatchViews(n.Inputs[0])
	weights, attention.ZeroNaN = w.beforeZeroingNaN(weights)
	softmax, scores := madeBy[ops.Softmax](w, weights)
	if scores == nil || softmax.Log || softmax.Axis != len(weights.Shape)-1 || len(weights.Shape) < 2 {
		return
	}
	sum := w.beforeBatchViews(scores[0])
	product, mask := sum, value(nil)
	if terms := w.operands(sum, ops.Add); terms != nil {
		if product, mask = terms[0], terms[1]; !product.Shape.Equal(sum.Shape) {
			product, mask = mask, product
		}
	}
	_, factors := madeBy[ops.MatMul](w, w.beforeScaling(w.beforeBatchViews(product), &attention.Scale))
	if factors == nil || !product.Shape.Equal(sum.Shape) || sum.Shape.Count() == 0 || factors[0].Shape.Count() == 0 {
		return
	}
	inputs := []value{w.beforeScaling(factors[0], &attention.Scale), w.beforeScaling(factors[1], &attention.Scale), n.Inputs[1]}
	batch, queries, _ := sum.Shape.Matrices()
	if slices.ContainsFunc(append(inputs, n.Outputs[0]), func(v value) bool { own, _, _ := v.Shape.Matrices(); return own.Count() != batch.Count() }) {
		return
	}
	for i, v := range inputs {
		inputs[i] = w.reshape(n, v, slices.Concat(batch, v.Shape[len(v.Shape)-2:]))
	}
	_, _, width := n.Inputs[1].Shape.Matrices()
	n.Op, n.Kernel, n.Inputs = "Attention", attention, append(inputs, mask)
	if result := slices.Concat(batch, tensor.Shape{queries, width}); !result.Equal(n.Outputs[0].Shape) {
		n.Kernel, n.Inputs = ops.View{}, []value{w.emit(n, attention, result, n.Inputs...)}
	}
}

// beforeBatchViews skips the reshaping that merges heads with the batch, or parts them.
func (w *web) beforeBatchViews(v value) value {
	_, inputs := madeBy[ops.View](w, v)
	if inputs == nil || min(len(v.Shape), len(inputs[0].Shape)) < 2 || !v.Shape[len(v.Shape)-2:].Equal(inputs[0].Shape[len(inputs[0].Shape)-2:]) {
		return v
	}
	return w.beforeBatchViews(inputs[0])
}

func (w *web) beforeZeroingNaN(v value) (value, bool) {
	if choice := w.operands(v, ops.Where); choice != nil && choice[1].IsConstant() && choice[2].Shape.Equal(v.Shape) {
		zeros := !slices.ContainsFunc(choice[1].Data, func(b byte) bool { return b != 0 })
		if zeros && slices.Equal(w.operands(choice[0], ops.NotEqual), []value{choice[2], choice[2]}) {
			return choice[2], true
		}
	}
	return v, false
}

func (w *web) beforeScaling(v value, scale *float32) value {
	if step, x := w.step(v, ops.Affine); x != nil && step.B == 0 {
		*scale *= step.A
		return x
	}
	if step, x := w.step(v, ops.Divide); x != nil {
		*scale /= step.A
		return x
	}
	return v
}
