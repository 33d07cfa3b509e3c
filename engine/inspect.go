package engine

import (
	"fmt"
	"slices"

	"edged/engine/internal/budget"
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
	inputs, err := l.shapesFor(shapes)
	if err != nil {
		return Report{}, err
	}
	for _, t := range inputs {
		r.Shapes = append(r.Shapes, t.Shape)
	}
	g, rest, err := passes.Resolve(l.source, inputs)
	if err == nil {
		err = passes.Optimize(g)
	}
	if err != nil {
		return Report{}, unfitShapes(inputs, err)
	}
	var refuser plan.Refuser
	if place != onCPU {
		work := budget.Work{Target: place.ration.Target, Graphs: []*graph.Graph{g}, Roomy: !l.fixed}
		refuser = place.divide(work, options.withDefaults(), nil).Apply(g, work.Target)
	}
	reasons := plan.Place(g, refuser)
	for _, n := range g.Nodes {
		r.Operators = append(r.Operators, describeNode(n, reasons[n]))
	}
	for i := 0; rest != nil && i < len(rest.Source.Nodes); i++ {
		n := rest.Source.Nodes[i]
		r.Operators = append(r.Operators, Operator{Type: n.Op, Name: n.Label(), Reason: "its shapes depend on the request's data, so it is planned then"})
	}
	return r, nil
}

// shapesFor gives each input its named shape, or else a likely one.
func (l *loaded) shapesFor(named map[string][]int) ([]tensor.Tensor, error) {
	inputs := likelyShapes(l.source.Inputs, 1)
	for name, shape := range named {
		i := slices.IndexFunc(l.inputs, func(p Port) bool { return p.Name == name })
		if i < 0 || !slices.EqualFunc(shape, l.inputs[i].Shape, fitsDeclared) {
			return nil, fmt.Errorf("%w: the model has no input %q that takes %v: its inputs are %v", ErrInput, name, tensor.Shape(shape), l.inputs)
		}
		inputs[i].Shape = shape
	}
	return inputs, nil
}

func unfitShapes(inputs []tensor.Tensor, cause error) error {
	var shapes [][]int
	for _, t := range inputs {
		shapes = append(shapes, t.Shape)
	}
	return fmt.Errorf("%w: the model cannot take the shapes %v; name others: %w", ErrInput, shapes, cause)
}

func describeNode(n *graph.Node, reason string) Operator {
	op := Operator{Type: n.Op, Name: n.Label(), Backend: "vulkan", Reason: reason, Heavy: plan.IsHeavy(n)}
	if reason != "" {
		op.Backend = "cpu"
	}
	return op
}
