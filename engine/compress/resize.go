package compress

import (
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// Resize makes an image model work at a smaller size. Both from and to are shapes of its first input with four axes.
// If inside is set, the model takes the same input as before and shrinks it itself, and its outputs must keep their shapes.
func (m *Model) Resize(from, to []int, inside bool) (*Model, error) {
	resized := m.clone()
	g := resized.graph
	at := slices.IndexFunc(g.Inputs, func(v value) bool { return len(v.Shape) == 4 })
	if at < 0 || len(from) != 4 || len(to) != 4 {
		return nil, errors.New("the model takes no image")
	}
	before, err := shapesOf(g, g.Outputs, at, from)
	if err != nil {
		return nil, err
	}
	globalPools(g, at, from)
	after, err := shapesOf(g, g.Outputs, at, to)
	if err != nil && regrid(g, at, from, to) == nil {
		var stillFixed error
		after, stillFixed = shapesOf(g, g.Outputs, at, to)
		if stillFixed == nil {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its graph is built for one size; export it with open height and width (at %v: %w)", tensor.Shape(to), err)
	}
	if inside {
		if !slices.EqualFunc(before, after, tensor.Shape.Equal) {
			return nil, fmt.Errorf("its outputs would change from %v to %v, which apps that send tensors do not expect", before, after)
		}
		resized.note = "shrinks its own input"
		return resized, shrinkInput(g, g.Inputs[at], to)
	}
	image := g.Inputs[at]
	image.Shape = append(tensor.Shape{image.Shape[0]}, to[1:]...)
	for i, v := range g.Outputs {
		v.Shape = slices.Clone(v.Shape)
		for axis, size := range v.Shape {
			if after == nil && axis > 0 {
				v.Shape[axis] = tensor.Open
			} else if after != nil && size != tensor.Open && len(after[i]) == len(v.Shape) {
				v.Shape[axis] = after[i][axis]
			}
		}
	}
	return resized, nil
}

// shapesOf returns nil if the shapes depend on the data.
func shapesOf(g *graph.Graph, wanted []value, image int, shape tensor.Shape) (shapes []tensor.Shape, err error) {
	inputs := make([]tensor.Tensor, len(g.Inputs))
	for i, v := range g.Inputs {
		inputs[i].Shape = slices.Clone(v.Shape)
		for axis, size := range v.Shape {
			if size == tensor.Open && axis > 0 && len(v.Shape) == 3 { // a mask of the image's pixels
				inputs[i].Shape[axis] = shape[axis+1]
			} else if size == tensor.Open {
				inputs[i].Shape[axis] = 1
			}
		}
	}
	inputs[image].Shape = shape
	resolved, rest, err := passes.Resolve(&graph.Graph{Inputs: g.Inputs, Nodes: g.Nodes, Outputs: wanted}, inputs)
	if err != nil || rest != nil {
		return nil, err
	}
	for _, v := range resolved.Outputs {
		shapes = append(shapes, v.Shape)
	}
	return shapes, nil
}

// globalPools frees the older classifiers that end in a pool with the very size of their last feature map.
func globalPools(g *graph.Graph, image int, shape tensor.Shape) {
	for _, n := range g.Nodes {
		if n.Op != "AveragePool" && n.Op != "MaxPool" || len(n.Outputs) > 1 || slices.ContainsFunc(graph.Attr[[]int](n, "pads", nil), func(pad int) bool { return pad != 0 }) {
			continue
		}
		shapes, _ := shapesOf(g, []value{n.Inputs[0], n.Outputs[0]}, image, shape) // the caller has seen that it resolves
		if shapes != nil && shapes[0][2:].Equal(graph.Attr[[]int](n, "kernel_shape", nil)) && shapes[1][2:].Count() == 1 {
			n.Op, n.Attrs = "Global"+n.Op, nil
		}
	}
}

func shrinkInput(g *graph.Graph, image value, to []int) error {
	if !image.Type.IsFloat() || !image.Shape[1:].Fixed() {
		return errors.New("its input is not floats of a fixed size; with open sizes, apps can send smaller ones themselves")
	}
	var small value
	rebuild(g, func(e *editor, n *graph.Node) *graph.Node {
		for i, v := range n.Inputs {
			if v != image {
				continue
			}
			if small == nil {
				batch := e.add("Slice", nil, e.add("Shape", nil, image), integers("start", 0), integers("end", 1))
				sizes := e.add("Concat", graph.Attrs{"axis": 0}, batch, integers("size", to[1:]...))
				small = e.add("Resize", graph.Attrs{"mode": "linear"}, image, nil, nil, sizes)
			}
			n.Inputs[i] = small
		}
		return n
	})
	return nil
}
