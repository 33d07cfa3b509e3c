package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// loaded is a model that has been checked as far as its declared shapes allow.
type loaded struct {
	source          *graph.Graph
	resolved        *graph.Graph // for a batch of one; nil if other sizes are open too
	rest            *passes.Rest
	fixed           bool // whether no size is open
	inputs, outputs []Port
}

func load(path string) (*loaded, error) { return loadWith(onnx.ReadFile, path) }

func loadWith(read func(string) (*graph.Graph, error), path string) (*loaded, error) {
	if IsLanguageModel(path) {
		return nil, errors.New(`this is a GGUF language model, which takes text rather than tensors: give it a prompt, or the task "chat"`)
	}
	var lacking graph.Unsupported
	source, err := read(path)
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
	for i := 0; l.fixed && l.rest == nil && i < len(l.outputs); i++ {
		l.outputs[i].Type, l.outputs[i].Shape = DataType(l.resolved.Outputs[i].Type), append([]int{}, l.resolved.Outputs[i].Shape...)
	}
	return l, nil
}

func (l *loaded) weightBytes() (total int) {
	for _, v := range l.source.Reads() {
		total += len(v.Data)
	}
	return total
}

// returnMemory hands back at once what loading a large model left unused, which Go would take minutes to do.
func returnMemory(weightBytes int) {
	const large = 8 << 20
	if weightBytes >= large {
		debug.FreeOSMemory()
	}
}

// divisibleBatch suits the rare model that splits its batch, and so cannot take a batch of one.
const divisibleBatch = 120

func (l *loaded) resolve() error {
	defer plan.CollectOften(l.source)()
	resolved, rest, err := passes.Resolve(l.source, likelyShapes(l.source.Inputs, 1))
	if slices.ContainsFunc(l.source.Inputs, func(v *graph.Value) bool { return len(v.Shape) > 0 && !v.Shape[1:].Fixed() }) {
		// The guess may not suit the model, but it can still show what is lacking.
		if errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	}
	if err == nil {
		l.resolved, l.rest = resolved, rest
	} else if !l.fixed {
		if _, _, again := passes.Resolve(l.source, likelyShapes(l.source.Inputs, divisibleBatch)); again == nil {
			return nil
		}
	}
	return err
}

// likelyShapes fills in the open sizes: the first axis as a batch, and the others as an image's or a sentence's.
func likelyShapes(inputs []*graph.Value, batch int) (shapes []tensor.Tensor) {
	const channels, side, tokens = 3, 224, 32
	hasImage := slices.ContainsFunc(inputs, func(v *graph.Value) bool { return len(v.Shape) == 4 })
	for _, v := range inputs {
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
