package source

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// LikelyShapes fills in the open sizes of a graph's inputs: the first axis as a batch, and the others as an image's or a sentence's.
func LikelyShapes(g *graph.Graph, batch int) (shapes []tensor.Tensor) {
	const channels, side, tokens = 3, 224, 32
	hasImage := slices.ContainsFunc(g.Inputs, func(v *graph.Value) bool { return len(v.Shape) == 4 })
	for _, v := range g.Inputs {
		shape := slices.Clone(v.Shape)
		for axis, size := range shape {
			switch {
			case size != tensor.Open:
			case axis == 0:
				shape[axis] = batch
			case axis == 1 && len(shape) == 4 && shape[3] != channels:
				shape[axis] = channels
			case hasImage:
				shape[axis] = side
			default:
				shape[axis] = tokens
			}
		}
		shapes = append(shapes, tensor.Tensor{Shape: shape})
	}
	return shapes
}

// LikelyInputs are zeros, of the likely shapes for a batch of one. It returns nil if those are beyond the limits.
func LikelyInputs(g *graph.Graph) (inputs []tensor.Tensor) {
	for i, t := range LikelyShapes(g, 1) {
		if t.Shape.Check() != nil {
			return nil
		}
		inputs = append(inputs, tensor.New(g.Inputs[i].Type, t.Shape))
	}
	return inputs
}

// ShapesFor gives each input its named shape, or else a likely one.
func (m *Model) ShapesFor(named map[string][]int) ([]tensor.Tensor, error) {
	inputs := LikelyShapes(m.Graph, 1)
	for name, shape := range named {
		i := slices.IndexFunc(m.Inputs, func(p Port) bool { return p.Name == name })
		if i < 0 || !m.Inputs[i].Takes(shape) {
			return nil, fmt.Errorf("%w: the model has no input %q that takes %v: its inputs are %v", graph.ErrInput, name, tensor.Shape(shape), m.Inputs)
		}
		inputs[i].Shape = shape
	}
	return inputs, nil
}

// UnfitShapes blames the caller for shapes that a model could not be planned for.
func UnfitShapes(inputs []tensor.Tensor, cause error) error {
	var shapes [][]int
	for _, t := range inputs {
		shapes = append(shapes, t.Shape)
	}
	return fmt.Errorf("%w: the model cannot take the shapes %v; name others: %w", graph.ErrInput, shapes, cause)
}
