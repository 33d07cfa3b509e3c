package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func fail(err error) (graph.Kernel, tensor.Tensor, error) { return nil, tensor.Tensor{}, err }

func failf(format string, args ...any) (graph.Kernel, tensor.Tensor, error) {
	return fail(fmt.Errorf(format, args...))
}

func floats(shape tensor.Shape) tensor.Tensor {
	return tensor.Tensor{Type: tensor.Float32, Shape: shape}
}

// needFloat32 refuses arithmetic in any other type.
func needFloat32(n *graph.Node) error {
	for _, v := range n.Inputs {
		if v != nil && v.Type != tensor.Float32 {
			return graph.Unsupportedf("%s on %s tensors", n.Op, v.Type)
		}
	}
	return nil
}

// setting returns an input that configures the kernel, converted, or the zero
// Tensor if it is left out. Plans are made ahead, so it must be a constant.
func setting(n *graph.Node, input int, as tensor.Type) (tensor.Tensor, error) {
	v := n.Input(input)
	if v == nil {
		return tensor.Tensor{}, nil
	}
	if !v.IsConstant() {
		return tensor.Tensor{}, graph.Unsupportedf("%s whose input %d is only known at run time", n.Op, input)
	}
	return v.As(as), nil
}

// intList returns a list that older opsets keep in an attribute and newer ones
// in an input. It is nil if neither is there.
func intList(n *graph.Node, attribute string, input int) ([]int, error) {
	t, err := setting(n, input, tensor.Int64)
	if t.Data == nil {
		return graph.Attr[[]int](n, attribute, nil), err
	}
	list := make([]int, t.Shape.Count())
	for i, v := range tensor.View[int64](t.Data) {
		list[i] = int(v)
	}
	return list, nil
}

// axisOf resolves an axis that may count from the end.
func axisOf(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is outside a tensor of %d axes", axis, rank)
	}
	return (axis + rank) % rank, nil
}

func axesOf(axes []int, rank int) ([]int, error) {
	var resolved []int
	for _, given := range axes {
		axis, err := axisOf(given, rank)
		if err != nil {
			return nil, err
		}
		if slices.Contains(resolved, axis) {
			return nil, fmt.Errorf("axis %d is named twice", given)
		}
		resolved = append(resolved, axis)
	}
	return resolved, nil
}

// span lists the numbers from start up to end.
func span(start, end int) []int {
	list := []int{}
	for i := start; i < end; i++ {
		list = append(list, i)
	}
	return list
}

// optional returns the i'th operand's elements, or nil if it is left out.
func optional(in []tensor.Tensor, i int) []float32 {
	if i >= len(in) {
		return nil
	}
	return in[i].Floats()
}
