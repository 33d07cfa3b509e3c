package engine

import (
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/onnx"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// loaded is a model that has been checked as far as its declared shapes allow.
type loaded struct {
	source          *graph.Graph
	resolved        *graph.Graph // for a batch of one; nil if other sizes are open too
	fixed           bool         // whether no size is open
	inputs, outputs []Port
}

func load(path string) (*loaded, error) {
	var lacking graph.Unsupported
	source, err := onnx.ReadFile(path)
	if source == nil {
		return nil, err
	}
	if err := errors.Join(lacking.Collect(err), lacking.Collect(passes.Check(source))); err != nil {
		return nil, err
	}
	l := &loaded{source: source, inputs: portsOf(source.Inputs), outputs: portsOf(source.Outputs)}
	l.fixed = !slices.ContainsFunc(source.Inputs, func(v *graph.Value) bool { return !v.Shape.Fixed() })

	// After a reader's error some tensors are missing, so shapes cannot be followed.
	if err == nil {
		if err := lacking.Collect(l.resolve()); err != nil {
			return nil, fmt.Errorf("not a valid model: %w; export it again", err)
		}
	}
	if len(lacking) > 0 {
		return nil, lacking
	}
	if l.fixed {
		l.outputs = portsOf(l.resolved.Outputs)
	}
	return l, nil
}

// divisibleBatch suits the rare model that splits its batch, and so cannot take a batch of one.
const divisibleBatch = 120

func (l *loaded) resolve() error {
	shapes, ok := withBatch(l.source.Inputs, 1)
	if !ok {
		return nil
	}
	resolved, err := passes.Resolve(l.source, shapes)
	if err == nil {
		l.resolved = resolved
	} else if !l.fixed {
		shapes, _ = withBatch(l.source.Inputs, divisibleBatch)
		if _, again := passes.Resolve(l.source, shapes); again == nil {
			return nil
		}
	}
	return err
}

// withBatch fills in an open first axis, and reports whether that settles every shape.
func withBatch(inputs []*graph.Value, batch int) (shapes []tensor.Shape, ok bool) {
	for _, v := range inputs {
		shape := slices.Clone(v.Shape)
		if len(shape) > 0 && shape[0] == tensor.Open {
			shape[0] = batch
		}
		if !shape.Fixed() {
			return nil, false
		}
		shapes = append(shapes, shape)
	}
	return shapes, true
}

func resolveFor(source *graph.Graph, inputs []Tensor) (*graph.Graph, error) {
	shapes := make([]tensor.Shape, len(inputs))
	for i, t := range inputs {
		shapes[i] = t.Shape
	}
	resolved, err := passes.Resolve(source, shapes)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("%w: the model cannot take the shapes %v: %w", ErrInput, shapes, err)
	}
	return resolved, err
}
