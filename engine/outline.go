package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/engine/internal/format"
	"edged/engine/internal/graph"
)

// Outline is what a model's file says about the meaning of its image and its outputs.
type Outline struct {
	// Metadata is what the exporter recorded.
	Metadata map[string]string
	// Producers has an entry for each output, in the model's order: the operators that compute
	// its values, sorted and once each. Operators that only move, select, average or quantise
	// values are seen through, and a quantised operator goes by the name of its plain form.
	Producers [][]string
	// Outputs names those outputs.
	Outputs []string
	// Inputs are as the file declares them.
	Inputs []Port
	// Scaling is what the graph itself does first to its image, the first input of four axes. It is zero if there is none.
	Scaling Scaling
}

// ReadOutline reads the graph and metadata of the model at path, and none of its weights. A language model's is empty.
func ReadOutline(path string) (Outline, error) {
	f, err := format.Of(path)
	if err != nil {
		return Outline{}, fmt.Errorf("%s: %w", path, err)
	}
	if f.ReadHollow == nil {
		return Outline{}, nil
	}
	g, err := f.ReadHollow(path)
	if g == nil {
		return Outline{}, fmt.Errorf("%s: %w", path, err)
	}
	outline := Outline{}
	outline.Metadata, err = f.ReadMetadata(path)
	if err != nil {
		return Outline{}, err
	}
	if at := slices.IndexFunc(g.Inputs[:len(g.Inputs)-len(g.Initial)], func(v *graph.Value) bool { return len(v.Shape) == 4 }); at >= 0 {
		outline.Scaling = scalingOf(g, g.Inputs[at])
	}
	for _, input := range g.Inputs[:len(g.Inputs)-len(g.Initial)] {
		outline.Inputs = append(outline.Inputs, Port{Name: input.Name, Type: DataType(input.Type), Shape: input.Shape})
	}
	makers := makersOf(g)
	for _, output := range g.Outputs[:len(g.Outputs)-len(g.Initial)] {
		outline.Outputs = append(outline.Outputs, output.Name)
		outline.Producers = append(outline.Producers, makers.producers(output))
	}
	return outline, nil
}

// Outline is ReadOutline of the file that the model was opened from.
func (m *Model) Outline() (Outline, error) { return ReadOutline(m.path) }

// makers gives the node behind each value that depends on the model's input.
type makers map[*graph.Value]*graph.Node

func makersOf(g *graph.Graph) makers {
	m := makers{}
	for _, input := range g.Inputs {
		m[input] = &graph.Node{Op: "Input"}
	}
	m.add(g.Nodes)
	return m
}

func (m makers) add(nodes []*graph.Node) {
	for _, n := range nodes {
		if len(m.varying(n.Inputs)) == 0 {
			continue
		}
		for _, output := range n.Outputs {
			if output != nil {
				m[output] = n
			}
		}
		if n.Bodies != nil {
			m.addBodies(n)
		}
	}
}

// addBodies sees through control flow, whose outputs are those of its bodies. Their ports match the node's from the end.
func (m makers) addBodies(n *graph.Node) {
	choices := make([][]*graph.Value, len(n.Outputs))
	for _, body := range n.Bodies {
		if len(body.Inputs) > len(n.Inputs) || len(body.Outputs) < len(n.Outputs) {
			return
		}
		for i, argument := range n.Inputs[len(n.Inputs)-len(body.Inputs):] {
			if m[argument] != nil {
				m[body.Inputs[i]] = &graph.Node{Op: "Identity", Inputs: []*graph.Value{argument}}
			}
		}
		m.add(body.Nodes)
		for i, result := range body.Outputs[len(body.Outputs)-len(n.Outputs):] {
			choices[i] = append(choices[i], result)
		}
	}
	for i, output := range n.Outputs {
		if len(m.varying(choices[i])) > 0 {
			m[output] = &graph.Node{Op: "Concat", Inputs: choices[i]}
		}
	}
}

// varying leaves out the values that are the same for every input.
func (m makers) varying(values []*graph.Value) []*graph.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *graph.Value) bool { return m[v] == nil })
}

func (m makers) producers(output *graph.Value) []string {
	found := map[string]bool{}
	seen := map[*graph.Value]bool{}
	pending := []*graph.Value{output}
	for len(pending) > 0 {
		value := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		n := m[value]
		if n == nil || seen[value] {
			continue
		}
		seen[value] = true
		if sources := m.passedOn(n, value); len(sources) > 0 {
			pending = append(pending, sources...)
		} else {
			found[plainName(n)] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// passedOn returns the inputs whose values n hands on as output, or nil if it computes new ones.
func (m makers) passedOn(n *graph.Node, output *graph.Value) []*graph.Value {
	switch plainName(n) {
	case "Concat":
		return m.varying(n.Inputs)
	case "Add":
		return m.biased(n)
	case "TopK":
		if output != n.Outputs[0] {
			return nil
		}
		return m.varying(n.Inputs[:1])
	default:
		if !keepsMeaning(plainName(n)) || len(n.Inputs) == 0 {
			return nil
		}
		return m.varying(n.Inputs[:1])
	}
}

func keepsMeaning(op string) bool {
	switch op {
	case "Identity", "Dropout", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear",
		"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile",
		"Slice", "Split", "Gather", "GatherElements", "GatherND",
		"ReduceMax", "ReduceMean", "GlobalAveragePool", "GlobalMaxPool", "AveragePool":
		return true
	}
	return false
}

// biased returns the product to which an Add adds a constant. The two are one dense layer.
func (m makers) biased(add *graph.Node) []*graph.Value {
	operands := m.varying(add.Inputs)
	if len(operands) != 1 {
		return nil
	}
	n := m[operands[0]]
	// Four steps cover a reshape and a round trip through integers.
	for range 4 {
		if n == nil || !keepsMeaning(plainName(n)) {
			break
		}
		n = m[n.Input(0)]
	}
	if n == nil || plainName(n) != "MatMul" {
		return nil
	}
	return operands
}

func plainName(n *graph.Node) string {
	op := n.Op[strings.LastIndex(n.Op, ".")+1:] // without its domain
	if op == "QGemm" {
		return "Gemm"
	}
	return strings.TrimPrefix(op, "QLinear")
}
