package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// View gives the same elements another shape. Back ends share the memory where they can.
type View struct{}

// Run implements graph.Kernel.
func (View) Run(in, out []tensor.Tensor) { copy(out[0].Data, in[0].Data) }

func view(n *graph.Node, shape tensor.Shape) (graph.Kernel, tensor.Tensor, error) {
	return View{}, tensor.Tensor{Type: n.Inputs[0].Type, Shape: shape}, nil
}

func identity(n *graph.Node) (graph.Kernel, tensor.Tensor, error) { return view(n, n.Inputs[0].Shape) }

func dropout(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	training, err := setting(n, 2, tensor.Bool)
	if err != nil {
		return fail(err)
	}
	if slices.Contains(training.Data, 1) {
		return fail(graph.Unsupportedf("Dropout in training mode"))
	}
	return identity(n)
}

func flatten(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x, axis := n.Inputs[0].Shape, graph.Attr(n, "axis", 1)
	if axis != len(x) {
		var err error
		if axis, err = axisOf(axis, len(x)); err != nil {
			return fail(err)
		}
	}
	return view(n, tensor.Shape{x[:axis].Count(), x[axis:].Count()})
}

func reshape(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0].Shape
	wanted, err := intList(n, "shape", 1)
	if err != nil {
		return fail(err)
	}
	shape := tensor.Shape(slices.Clone(wanted))
	for axis, size := range shape {
		if size == 0 && axis < len(x) && graph.Attr(n, "allowzero", 0) == 0 {
			shape[axis] = x[axis]
		}
	}
	inferred := slices.Index(shape, -1)
	if inferred >= 0 {
		shape[inferred] = 1
	}
	if err := shape.Check(); err != nil {
		return fail(err)
	}
	if inferred >= 0 && shape.Count() > 0 {
		shape[inferred] = x.Count() / shape.Count()
	}
	if shape.Count() != x.Count() {
		return failf("it cannot reshape %v to %v", x, wanted)
	}
	return view(n, shape)
}

func squeeze(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	x := n.Inputs[0].Shape
	axes, err := intList(n, "axes", 1)
	if err == nil {
		axes, err = axesOf(axes, len(x))
	}
	if err != nil {
		return fail(err)
	}
	var shape tensor.Shape
	for axis, size := range x {
		named := slices.Contains(axes, axis)
		if named && size != 1 {
			return failf("axis %d of %v does not have size 1", axis, x)
		}
		if size != 1 || len(axes) > 0 && !named {
			shape = append(shape, size)
		}
	}
	return view(n, shape)
}

func unsqueeze(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	shape := slices.Clone(n.Inputs[0].Shape)
	axes, err := intList(n, "axes", 1)
	if len(axes) > tensor.MaxRank {
		return failf("it adds %d axes; a tensor may have %d", len(axes), tensor.MaxRank)
	}
	if err == nil {
		axes, err = axesOf(axes, len(shape)+len(axes))
	}
	if err != nil {
		return fail(err)
	}
	slices.Sort(axes)
	for _, axis := range axes {
		shape = slices.Insert(shape, axis, 1)
	}
	return view(n, shape)
}
