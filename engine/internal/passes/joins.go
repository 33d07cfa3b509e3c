package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// foldPadding makes zeros that were joined to a convolution's input its own padding.
func foldPadding(w *web, n *graph.Node) {
	conv, ok := n.Kernel.(ops.Conv)
	isZeros := func(v value) bool {
		return v.IsConstant() && !slices.ContainsFunc(v.Data, func(b byte) bool { return b != 0 })
	}
	for ok && !conv.Dense {
		join, parts := madeBy[ops.Concat](w, n.Inputs[0])
		kept := slices.IndexFunc(parts, func(v value) bool { return !isZeros(v) })
		if kept < 0 || join.Axis < 2 || slices.ContainsFunc(parts[kept+1:], func(v value) bool { return !isZeros(v) }) {
			return
		}
		s := conv.Sweeps(len(parts[kept].Shape) - 2)[join.Axis-2]
		if s.Spread > 1 {
			return
		}
		for _, zeros := range parts[:kept] {
			s.PadBefore += zeros.Shape[join.Axis]
		}
		s.In = parts[kept].Shape[join.Axis]
		n.Kernel, n.Inputs[0] = conv, parts[kept]
	}
}

// rejoinSlices has a join take a tensor itself in place of all its slices in order, as YOLO's blocks pass them.
func rejoinSlices(w *web, n *graph.Node) {
	join, ok := n.Kernel.(ops.Concat)
	for first := 0; ok && first < len(n.Inputs); first++ {
		var whole value
		covered := 0
		for i, part := range n.Inputs[first:] {
			of, start := w.sliceOf(part, join.Axis)
			if of == nil || start != covered || i > 0 && of != whole {
				break
			}
			if whole, covered = of, covered+part.Shape[join.Axis]; covered == whole.Shape[join.Axis] {
				n.Inputs = slices.Replace(n.Inputs, first, first+i+1, whole)
				break
			}
		}
	}
}

// sliceOf returns the tensor that v is a range of along axis, or nil.
func (w *web) sliceOf(v value, axis int) (whole value, start int) {
	k, inputs := madeBy[ops.Strided](w, v)
	if inputs == nil {
		return nil, 0
	}
	for i, walk := range k.Walks {
		if walk.Axis != i || walk.Step != 1 || i != axis && v.Shape[i] != inputs[0].Shape[i] {
			return nil, 0
		}
	}
	return inputs[0], k.Walks[axis].Start
}
