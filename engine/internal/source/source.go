// Package source reads a model whose file spells its graph out, and checks it as far as its declared shapes allow.
package source

import (
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/format"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// Model is a checked graph.
type Model struct {
	Graph *graph.Graph
	// Resolved is the graph for a batch of one, and Rest what follows it. Resolved is nil if other sizes are open too.
	Resolved *graph.Graph
	Rest     *passes.Rest
	// Fixed says that no input has an open size.
	Fixed bool
	// Inputs and Outputs are the file's own. The graph's are followed by one of each for every variable.
	Inputs, Outputs, Variables []Port
}

// Port describes one input or output.
type Port struct {
	Name  string
	Type  tensor.Type
	Shape []int
	// Scale and Zero are the value's own.
	Scale float32
	Zero  int
}

// Takes reports whether a shape has the sizes that the port fixes.
func (p Port) Takes(shape []int) bool {
	return slices.EqualFunc(shape, p.Shape, func(size, declared int) bool { return size == declared || declared == tensor.Open })
}

func portsOf(values []*graph.Value) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{v.Name, v.Type, append([]int{}, v.Shape...), v.Scale, v.Zero}
	}
	return ports
}

// Load reads the model at path. Its errors leave it to the caller to name the path.
func Load(path string) (*Model, error) { return load(path, false) }

// LoadHollow is Load with tensor.Hollow in place of the weights.
func LoadHollow(path string) (*Model, error) { return load(path, true) }

func load(path string, hollow bool) (*Model, error) {
	f, err := format.Of(path)
	if err != nil {
		return nil, err
	}
	read := f.ReadGraph
	if hollow {
		read = f.ReadHollow
	}
	if read == nil {
		return nil, refuseWeights(f, path)
	}
	g, readErr := read(path)
	if g == nil {
		return nil, readErr
	}
	var lacking graph.Unsupported
	if err := errors.Join(lacking.Collect(readErr), lacking.Collect(passes.Check(g))); err != nil {
		return nil, err
	}
	inputs := len(g.Inputs) - len(g.Initial)
	outputs := len(g.Outputs) - len(g.Initial)
	passes.KeepPacked(g)
	m := &Model{Graph: g, Inputs: portsOf(g.Inputs[:inputs]), Outputs: portsOf(g.Outputs[:outputs]), Variables: portsOf(g.Inputs[inputs:])}
	m.Fixed = !slices.ContainsFunc(g.Inputs, func(v *graph.Value) bool { return !v.Shape.Fixed() })

	// After a reader's error some tensors are missing, so shapes cannot be followed.
	if readErr == nil {
		if err := lacking.Collect(m.resolve()); err != nil {
			return nil, fmt.Errorf("not a valid model: %w; export it again", err)
		}
	}
	if len(lacking) > 0 {
		return nil, lacking
	}
	if m.Fixed && m.Rest == nil {
		for i, inferred := range portsOf(m.Resolved.Outputs[:outputs]) {
			m.Outputs[i].Type = inferred.Type
			m.Outputs[i].Shape = inferred.Shape
		}
	}
	return m, nil
}

// WeightBytes is the size of the weights as they were read.
func (m *Model) WeightBytes() (total int) {
	for _, v := range m.Graph.Reads() {
		total += len(v.Data)
	}
	return total
}

// divisibleBatch suits the rare model that splits its batch, and so cannot take a batch of one.
const divisibleBatch = 120

func (m *Model) resolve() error {
	defer plan.CollectOften(m.Graph)()
	resolved, rest, err := passes.Resolve(m.Graph, LikelyShapes(m.Graph, 1))
	if slices.ContainsFunc(m.Graph.Inputs, func(v *graph.Value) bool { return len(v.Shape) > 0 && !v.Shape[1:].Fixed() }) {
		// The guess may not suit the model, but it can still show what is lacking.
		if errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	}
	if err == nil {
		m.Resolved = resolved
		m.Rest = rest
	} else if !m.Fixed {
		if _, _, again := passes.Resolve(m.Graph, LikelyShapes(m.Graph, divisibleBatch)); again == nil {
			return nil
		}
	}
	return err
}

// refuseWeights says why a file that has weights and no graph cannot be run on tensors.
func refuseWeights(f format.Format, path string) error {
	file, err := f.OpenWeights(path)
	if err != nil {
		return err
	}
	file.Close()
	return fmt.Errorf(`edged runs a %s file only as a language model, which takes text rather than tensors: `+
		`if this is one, give it a prompt, or the task "chat"; if not, use the model's ONNX export`, f.Name)
}
