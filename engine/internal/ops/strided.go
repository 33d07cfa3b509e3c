package ops

import (
	"cmp"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Walk says where one output axis of a Strided reads.
type Walk struct{ Axis, Start, Step int }

// Strided copies elements in another order or a part of them: a transpose or a slice.
type Strided struct{ Walks []Walk }

// Source turns the input's strides into the offset and strides at which the output reads it.
func (s Strided) Source(inputStrides []int) (offset int, strides []int) {
	for _, w := range s.Walks {
		offset += w.Start * inputStrides[w.Axis]
		strides = append(strides, w.Step*inputStrides[w.Axis])
	}
	return offset, strides
}

// Run implements graph.Kernel.
func (s Strided) Run(in, out []tensor.Tensor) {
	size := in[0].Type.Size()
	offset, strides := s.Source(in[0].Shape.Strides())
	each(out[0].Shape, strides, strides, func(i, from, _ int) {
		copy(out[0].Data[i*size:][:size], in[0].Data[(offset+from)*size:])
	})
}

func transpose(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0]
	var reversed []int
	for axis := range x.Shape {
		reversed = append(reversed, len(x.Shape)-1-axis)
	}
	order, err := axesOf(graph.Attr(n, "perm", reversed), len(x.Shape))
	if err != nil || len(order) != len(x.Shape) {
		return failf("its perm is not an ordering of the axes of %v", x.Shape)
	}
	var kernel Strided
	result := tensor.Tensor{Type: x.Type}
	for _, axis := range order {
		kernel.Walks = append(kernel.Walks, Walk{Axis: axis, Step: 1})
		result.Shape = append(result.Shape, x.Shape[axis])
	}
	return kernel, result, nil
}

func slice(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0]
	starts, startsErr := intList(n, "starts", 1)
	ends, endsErr := intList(n, "ends", 2)
	axes, axesErr := intList(n, "axes", 3)
	steps, stepsErr := intList(n, "steps", 4)
	if err := cmp.Or(startsErr, endsErr, axesErr, stepsErr); err != nil {
		return fail(err)
	}
	if axes == nil {
		axes = span(0, len(starts))
	}
	axes, err := axesOf(axes, len(x.Shape))
	if err != nil {
		return fail(err)
	}
	if len(starts) != len(axes) || len(ends) != len(axes) || steps != nil && len(steps) != len(axes) {
		return failf("its starts, ends, axes and steps differ in length")
	}

	var kernel Strided
	result := tensor.Tensor{Type: x.Type}
	for axis, size := range x.Shape {
		kernel.Walks = append(kernel.Walks, Walk{Axis: axis, Step: 1})
		result.Shape = append(result.Shape, size)
	}
	for i, axis := range axes {
		w := &kernel.Walks[axis]
		if steps != nil {
			w.Step = steps[i]
		}
		if w.Step == 0 {
			return failf("it has a step of zero")
		}
		result.Shape[axis] = w.cover(starts[i], ends[i], x.Shape[axis])
	}
	return kernel, result, nil
}

// cover clamps a slice's bounds to an axis of the given size and returns its length.
func (w *Walk) cover(start, end, size int) int {
	if size == 0 {
		return 0
	}
	clamp := func(position, low, high int) int {
		if position < 0 {
			position += size
		}
		return min(max(position, low), high)
	}
	w.Step = min(max(w.Step, -size), size)
	if w.Step > 0 {
		w.Start = clamp(start, 0, size)
		return max(0, (clamp(end, 0, size)-w.Start+w.Step-1)/w.Step)
	}
	w.Start = clamp(start, 0, size-1)
	return max(0, (w.Start-clamp(end, -1, size-1)-w.Step-1)/-w.Step)
}
