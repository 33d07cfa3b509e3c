package placement

import (
	"fmt"

	"edged/engine/internal/budget"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/source"
	"edged/engine/internal/tensor"
)

// Inspection is a model that has been planned, but not compiled.
type Inspection struct {
	Placement
	Choice string
	Source *source.Model
	Shapes []tensor.Tensor // of the inputs that it is planned for
	Graph  *graph.Graph    // optimised
	// Unplanned lists the nodes whose shapes only a request can tell.
	Unplanned []*graph.Node
	// OnCPU gives the reason for each node of Graph that runs there.
	OnCPU map[*graph.Node]string
}

// Inspect plans the model at path. Inputs that shapes does not name get a likely size for each open one.
func Inspect(path string, options Options, shapes map[string][]int) (*Inspection, error) {
	options, err := options.forFile(path).checked()
	if err != nil {
		return nil, err
	}
	in := &Inspection{}
	in.Placement, err = offered(options)
	if err != nil {
		return nil, err
	}
	in.Source, err = source.Load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if in.Placement != onCPU {
		in.follow(in.choose(options, in.Source.Graph))
	}

	in.Shapes, err = in.Source.ShapesFor(shapes)
	if err != nil {
		return nil, err
	}
	first, rest, err := passes.Resolve(in.Source.Graph, in.Shapes)
	if err == nil {
		in.Graph, in.Unplanned = passes.Foresee(first, rest)
		err = passes.Optimize(in.Graph)
	}
	if err != nil {
		return nil, source.UnfitShapes(in.Shapes, err)
	}
	var layout budget.Layout
	if in.Placement != onCPU {
		layout = in.divide([]*graph.Graph{in.Graph}, !in.Source.Fixed, options, nil)
	}
	in.OnCPU = plan.Place(in.Graph, in.refuser(in.Graph, layout))
	return in, nil
}

// follow takes no notice of a guess, so that the report shows what the GPU would take when it is timed.
func (in *Inspection) follow(v verdict) {
	if v.basis == guess {
		in.Choice = "both back ends will be timed when it is first opened, and the faster will serve"
		return
	}
	in.Choice = v.Reason
	in.Placement = in.after(v)
}
