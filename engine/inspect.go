package engine

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/placement"
	"edged/engine/internal/plan"
)

// Report says how a model would run.
type Report struct {
	Inputs, Outputs            []Port // as the model declares them
	Backend, Device, Precision string
	Choice                     string // as Model.Choice
	// Shapes are the input shapes that Operators is for.
	Shapes    [][]int
	Operators []Operator
}

// Operator is what is left of one or more of the model's nodes after folding and fusing.
type Operator struct {
	Type, Name string
	Backend    string
	Reason     string // why it is on the CPU, or why that is not known yet
	Heavy      bool   // a convolution, a matrix product or the like
}

// Inspect plans the model at path without compiling it. Inputs that shapes does not name get a likely size for each open one.
func Inspect(path string, options Options, shapes map[string][]int) (Report, error) {
	in, err := placement.Inspect(path, placement.Options(options), shapes)
	if err != nil {
		return Report{}, err
	}
	r := Report{
		Inputs:    portsOf(in.Source.Inputs),
		Outputs:   portsOf(in.Source.Outputs),
		Backend:   in.Backend(),
		Device:    in.Device(),
		Precision: in.Precision(),
		Choice:    in.Choice,
	}
	for _, t := range in.Shapes[:len(r.Inputs)] {
		r.Shapes = append(r.Shapes, t.Shape)
	}
	for _, n := range in.Graph.Nodes {
		r.Operators = append(r.Operators, describeNode(n, in.OnCPU[n]))
	}
	for _, n := range in.Unplanned {
		r.Operators = append(r.Operators, Operator{Type: n.Op, Name: n.Label(), Reason: "only a request can tell its shapes, so it is planned then"})
	}
	return r, nil
}

func describeNode(n *graph.Node, reason string) Operator {
	op := Operator{Type: n.Op, Name: n.Label(), Backend: "vulkan", Reason: reason, Heavy: plan.IsHeavy(n)}
	if reason != "" {
		op.Backend = "cpu"
	}
	return op
}
