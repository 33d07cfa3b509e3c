package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Call is a node that the plan runs itself, between the first part of a model and its Rest: an If or a Loop that the
// data decide, or a selection within a body. The Rest then depends only on the shapes of what the node gave.
type Call struct {
	// Node has no constant among its captures, since its bodies hold those.
	Node *graph.Node
	// Arguments says which of the first part's outputs each input is. It is negative for a constant, or for none.
	Arguments []int
	// StackTypes are those that a Loop declares for the outputs that it stacks.
	StackTypes []tensor.Type
}

// Operands returns the node's inputs, given the first part's outputs.
func (c Call) Operands(outputs []tensor.Tensor) []tensor.Tensor {
	operands := ops.Operands(c.Node.Inputs)
	for i, at := range c.Arguments {
		if at >= 0 {
			operands[i] = outputs[at]
		}
	}
	return operands
}

// isSelection reports whether a node in a body picks a part of a tensor that can change with every iteration.
// As part of a plan, a Slice would need one for each position, and a Gather a copy of the whole tensor each time.
func (r *resolver) isSelection(n *graph.Node) bool {
	if !r.inBody || n.Builtin || r.anyUnknown(n.Inputs) {
		return false
	}
	if n.Op == "Gather" {
		index := n.Inputs[1]
		return slices.Contains(r.inputs, n.Inputs[0]) && !index.IsConstant() && index.Shape.Count() == 1
	}
	return n.Op == "Slice" && len(ops.Awaits(n)) > 0
}

// call leaves a node for the plan to run, once its inputs are known.
func (r *resolver) call(n *graph.Node) {
	if r.anyUnknown(n.Inputs) {
		r.postpone(n)
		return
	}
	r.calls = append(r.calls, n)
	for _, v := range n.Outputs {
		r.unknown[v] = true
		v.Tensor = tensor.Tensor{} // what was declared gives way to what comes
	}
}

// newCall takes the place of each of the first part's outputs.
func newCall(n *graph.Node, places map[value]int) Call {
	c := Call{Node: withConstantsBound(n)}
	for _, v := range c.Node.Inputs {
		at, varies := places[v]
		if !varies {
			at = -1
		}
		c.Arguments = append(c.Arguments, at)
	}
	if n.Op == "Loop" {
		for _, v := range n.Bodies[0].Outputs[len(n.OwnInputs())-1:] {
			declared := v.Type
			if declared == "" || declared == tensor.Float16 {
				declared = tensor.Float32
			}
			c.StackTypes = append(c.StackTypes, declared)
		}
	}
	return c
}

// Constants lists the weights that the rest keeps, to make its plans from. The rest may be nil.
func (r *Rest) Constants() [][]byte {
	if r == nil {
		return nil
	}
	calls := &graph.Graph{}
	for _, c := range r.Calls {
		calls.Nodes = append(calls.Nodes, c.Node)
	}
	return slices.Concat(r.Source.Constants(), calls.Constants())
}

// withConstantsBound moves the constants that a node captures into its bodies, whose plans then take them as weights.
func withConstantsBound(n *graph.Node) *graph.Node {
	bound := *n
	bound.Bodies = nil
	captures := n.Inputs[len(n.OwnInputs()):]
	for _, source := range n.Bodies {
		body := instance(source)
		for i, port := range body.Inputs[len(body.Inputs)-len(captures):] {
			if captures[i].IsConstant() {
				*port = *captures[i]
			}
		}
		body.Inputs = slices.DeleteFunc(body.Inputs, (*graph.Value).IsConstant)
		bound.Bodies = append(bound.Bodies, body)
	}
	varying := slices.DeleteFunc(slices.Clone(captures), (*graph.Value).IsConstant)
	bound.Inputs = slices.Concat(n.OwnInputs(), varying)
	bound.Captures = len(varying)
	return &bound
}

// BodyShapes returns the types and shapes that a call's bodies are first given, from those of its node's inputs.
func BodyShapes(n *graph.Node, operands []tensor.Tensor) []tensor.Tensor {
	shapes := slices.Clone(operands)
	for i := range shapes {
		shapes[i].Data = nil
	}
	if n.Op == "If" {
		return shapes[1:]
	}
	shapes[ops.LoopCount] = tensor.Tensor{Type: tensor.Int64}
	shapes[ops.LoopCondition] = tensor.Tensor{Type: tensor.Bool}
	return shapes
}

// Foresee adds to a model's first part, g, what follows it as far as shapes alone decide: each body that takes its
// arguments, and what comes after. The result is for counting and showing, since its parts are not connected.
// It also lists the nodes that cannot be planned before a request.
func Foresee(g *graph.Graph, rest *Rest) (whole *graph.Graph, unplanned []*graph.Node) {
	f := foresight{whole: &graph.Graph{}}
	f.follow(g, rest)
	return f.whole, f.unplanned
}

type foresight struct {
	whole     *graph.Graph
	unplanned []*graph.Node
	postponed int
}

// follow returns the shapes of the last outputs, or nil if the data decide them.
func (f *foresight) follow(g *graph.Graph, rest *Rest) []tensor.Tensor {
	f.whole.Inputs = append(f.whole.Inputs, g.Inputs...)
	f.whole.Nodes = append(f.whole.Nodes, g.Nodes...)
	f.whole.Outputs = append(f.whole.Outputs, g.Outputs...)
	outputs := ops.Operands(g.Outputs)
	if rest == nil {
		return outputs
	}
	f.postponed += len(rest.Source.Nodes)
	known := !slices.Contains(rest.Awaited, true) && f.postponed <= MaxPostponed
	for _, c := range rest.Calls {
		var results []tensor.Tensor
		for _, body := range c.Node.Bodies {
			shapes := f.resolve(body, BodyShapes(c.Node, c.Operands(outputs)))
			if results == nil {
				results = shapes
			}
		}
		if c.Node.Op == "Loop" && results != nil {
			results = results[1 : len(c.Node.OwnInputs())-1] // without the stacks, whose length is not known
		}
		known = known && len(results) == len(c.Node.Outputs)
		outputs = append(outputs, results...)
	}
	if !known {
		f.unplanned = append(f.unplanned, rest.Source.AllNodes()...)
		return nil
	}
	return f.resolve(rest.Source, outputs)
}

func (f *foresight) resolve(source *graph.Graph, inputs []tensor.Tensor) []tensor.Tensor {
	shapes := make([]tensor.Tensor, len(inputs))
	for i, t := range inputs {
		shapes[i] = tensor.Tensor{Type: t.Type, Shape: t.Shape}
	}
	g, rest, err := Resolve(source, shapes)
	if err != nil { // a branch may be meant for other shapes
		f.unplanned = append(f.unplanned, source.AllNodes()...)
		return nil
	}
	return f.follow(g, rest)
}
