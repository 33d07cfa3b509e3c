package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// recogniseNorm finds x / sqrt(mean(x²) + epsilon) over the last axes, where x may have had its mean taken away.
func recogniseNorm(w *web, n *graph.Node) {
	k, _ := n.Kernel.(ops.Elementwise)
	var x, root value
	switch k.Op {
	case ops.Div:
		x, root = n.Inputs[0], n.Inputs[1]
	case ops.Mul:
		for side, v := range n.Inputs {
			if _, divisor := w.step(v, ops.Reciprocal); divisor != nil {
				x, root = n.Inputs[1-side], divisor
			}
		}
	}
	_, variance := w.step(root, ops.Sqrt)
	shift, meanSquare := w.step(variance, ops.Affine)
	squares, axis := w.trailingMean(meanSquare)
	if squares == nil || shift.A != 1 || x.Shape.Count() == 0 || squares.Shape[axis:].Count() > ops.LongestRow {
		return
	}
	x, centred := w.uncentred(x, axis)
	if squared, alsoCentred := w.uncentred(w.squareRoot(squares), axis); squared != x || alsoCentred != centred {
		return
	}
	norm, rows := ops.Norm{Epsilon: shift.B, Centred: centred}, slices.Concat(x.Shape[:axis], tensor.Shape{x.Shape[axis:].Count()})
	if n.Op = "RMSNormalization"; centred {
		n.Op = "LayerNormalization"
	}
	n.Kernel, n.Inputs = norm, []value{x}
	if !rows.Equal(x.Shape) {
		n.Kernel, n.Inputs = ops.View{}, []value{w.emit(n, norm, rows, w.reshape(n, x, rows))}
	}
}

// trailingMean returns what v is the mean of, if that is over every axis from one onwards.
func (w *web) trailingMean(v value) (of value, firstAxis int) {
	k, inputs := madeBy[ops.Reduce](w, v)
	if !k.Mean || v.Type != tensor.Float32 || k.Axes[0]+len(k.Axes) != len(v.Shape) {
		return nil, 0
	}
	return inputs[0], k.Axes[0]
}

func (w *web) uncentred(v value, axis int) (_ value, wasCentred bool) {
	if difference := w.operands(v, ops.Sub); difference != nil {
		if of, first := w.trailingMean(difference[1]); of == difference[0] && first == axis {
			return of, true
		}
	}
	return v, false
}

// squareRoot returns what v is the square of, or nil.
func (w *web) squareRoot(v value) value {
	if power, base := w.step(v, ops.Power); power.A == 2 {
		return base
	}
	if factors := w.operands(v, ops.Mul); factors != nil && factors[0] == factors[1] {
		return factors[0]
	}
	return nil
}

// fuseIntoNorm gives a norm the scale, and then the shift, that follow it.
func fuseIntoNorm(norm, next *graph.Node, side int) bool {
	k, _ := next.Kernel.(ops.Elementwise)
	if norm.Input(ops.NormResidual) != nil {
		return false
	}
	if k.Op != ops.Mul && k.Op != ops.Add || norm.Input(ops.NormShift) != nil || k.Op == ops.Mul && norm.Input(ops.NormScale) != nil {
		return false
	}
	shape := norm.Outputs[0].Shape
	factors, ok := alongAxis(next.Inputs[1-side], shape, len(shape)-1)
	if !ok {
		return false
	}
	list := constant(next.Name, shape[len(shape)-1:], factors)
	if k.Op == ops.Mul {
		norm.Inputs = []value{norm.Inputs[ops.NormInput], list}
	} else {
		norm.Inputs = []value{norm.Inputs[ops.NormInput], norm.Input(ops.NormScale), list}
	}
	return true
}
