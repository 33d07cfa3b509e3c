package engine

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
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
	place, err := choosePlacement(options.withDefaults())
	if err != nil {
		return Report{}, err
	}
	l, err := load(path)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", path, err)
	}
	var choice string
	if options.withDefaults().Backend == "auto" && place != onCPU {
		choice = "both back ends will be timed when it is first opened, and the faster will serve"
		if v, found := recall(l.source, place); found {
			if choice = v.Reason; !v.UseGPU {
				place = onCPU
			}
		}
	}
	r := Report{Choice: choice, Inputs: l.inputs, Outputs: l.outputs, Backend: place.backend(), Device: place.deviceName(), Precision: place.precision()}
	inputs := likelyShapes(l.source.Inputs, 1)
	for name, shape := range shapes {
		i := slices.IndexFunc(l.inputs, func(p Port) bool { return p.Name == name })
		if i < 0 || !slices.EqualFunc(shape, l.inputs[i].Shape, fitsDeclared) {
			return Report{}, fmt.Errorf("%w: the model has no input %q that takes %v: its inputs are %v", ErrInput, name, tensor.Shape(shape), l.inputs)
		}
		inputs[i].Shape = shape
	}
	for _, t := range inputs {
		r.Shapes = append(r.Shapes, t.Shape)
	}
	g, rest, err := passes.Resolve(l.source, inputs)
	if err == nil {
		err = passes.Optimize(g)
	}
	if err != nil {
		return Report{}, fmt.Errorf("%w: the model cannot take the shapes %v; name others: %w", ErrInput, r.Shapes, err)
	}
	reasons := plan.Place(g, place.accelerator())
	for _, n := range g.Nodes {
		r.Operators = append(r.Operators, describeNode(n, reasons[n]))
	}
	for i := 0; rest != nil && i < len(rest.Source.Nodes); i++ {
		n := rest.Source.Nodes[i]
		r.Operators = append(r.Operators, Operator{Type: n.Op, Name: n.Label(), Reason: "its shapes depend on the request's data, so it is planned then"})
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
