package passes

import (
	"cmp"
	"fmt"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Folding may make this much, plus copies of the model's own constants: a quantised weight grows fourfold at each step.
const (
	foldAllowance = 256 << 20
	foldCopies    = 16
)

// MaxPostponed bounds the nodes of all the rests that follow one another, each of which holds a copy of those after it.
const MaxPostponed = 1_000_000

// Rest is the part of a model whose shapes depend on what the first part computes.
type Rest struct {
	// Calls run first, on the first part's outputs.
	Calls []Call
	// Source takes the first part's outputs and then those of the calls, and gives the model's.
	Source *graph.Graph
	// Awaited marks the inputs whose content must be given to Resolve.
	Awaited []bool
}

// Resolve returns a copy of source for the given inputs, with every shape inferred and its constants
// folded, but nothing fused. An input that has data is taken as a constant. If some shapes depend
// on run-time data, the graph stops short of them and there is a Rest.
func Resolve(source *graph.Graph, inputs []tensor.Tensor) (*graph.Graph, *Rest, error) {
	return ResolveWithin(source, inputs, nil)
}

// ResolveWithin has the constants that it computes admitted first.
func ResolveWithin(source *graph.Graph, inputs []tensor.Tensor, claim *admit.Claim) (*graph.Graph, *Rest, error) {
	return Setting{Claim: claim}.Resolve(source, inputs)
}

// Setting is what a plan knows of a graph beside its inputs.
type Setting struct {
	// Claim admits the constants that are computed. It may be nil.
	Claim *admit.Claim
	// InBody says that the graph runs at each iteration of a loop.
	InBody bool
	// Derived may be nil.
	Derived *derived.Store

	listsHeld bool
}

// Resolve is the function of that name, in this setting.
func (s Setting) Resolve(source *graph.Graph, inputs []tensor.Tensor) (*graph.Graph, *Rest, error) {
	g, rest, _, err := resolve(source, inputs, s)
	return g, rest, err
}

// ResolveHolding also lists the constants that it computed and held until the end, needed or not.
func ResolveHolding(source *graph.Graph, inputs []tensor.Tensor) (_ *graph.Graph, _ *Rest, held [][]byte, _ error) {
	return resolve(source, inputs, Setting{listsHeld: true})
}

func resolve(source *graph.Graph, inputs []tensor.Tensor, setting Setting) (_ *graph.Graph, _ *Rest, held [][]byte, _ error) {
	g := source.Clone()
	g.Derived = setting.Derived
	if g.Derived != nil {
		adoptWeights(g)
	}
	for i, t := range inputs {
		if err := t.Shape.Check(); err != nil {
			return nil, nil, nil, fmt.Errorf("input %q: %w", g.Inputs[i].Name, err)
		}
		g.Inputs[i].Shape, g.Inputs[i].Data = slices.Clone(t.Shape), t.Data
		g.Inputs[i].Type = cmp.Or(g.Inputs[i].Type, t.Type) // what comes from a call has no other
	}
	dropDeadNodes(g)
	widenHalves(g)
	r := resolver{
		Builder: ops.Builder{Budget: foldAllowance + foldCopies*constantBytes(g), Claim: setting.Claim, Derived: setting.Derived},
		inputs:  g.Inputs, inBody: setting.InBody,
		lowered: make(map[*graph.Value]*graph.Value, len(g.Nodes)), unknown: map[*graph.Value]bool{}, awaited: map[*graph.Value]bool{},
	}
	if err := r.lowerAll(g.Nodes); err != nil {
		return nil, nil, nil, err
	}
	g.Nodes, g.Outputs = r.Nodes, r.replaced(g.Outputs)
	if setting.listsHeld {
		held = g.Constants()
		for _, v := range r.lowered {
			held = append(held, v.Data)
		}
	}
	later := &graph.Graph{Nodes: slices.Concat(r.calls, r.postponed), Outputs: g.Outputs, Derived: g.Derived}
	if err := realize(later, nil); err != nil {
		return nil, nil, nil, err
	}
	rest := r.cut(g, later)
	dropDeadNodes(g)
	return g, rest, held, cmp.Or(r.lacking.Err(), realize(g, isLayer))
}

type resolver struct {
	ops.Builder
	lowered          map[*graph.Value]*graph.Value
	unknown, awaited map[*graph.Value]bool
	postponed, calls []*graph.Node
	inputs           []*graph.Value
	inBody           bool
	// unrolled counts the nodes that loops have asked to copy.
	unrolled int
	lacking  graph.Unsupported
}

func (r *resolver) replaced(values []*graph.Value) []*graph.Value {
	for i, v := range values {
		if replacement := r.lowered[v]; replacement != nil {
			values[i] = replacement
		}
	}
	return values
}

// lowerAll carries on past what is not supported, to list everything that is lacking.
func (r *resolver) lowerAll(nodes []*graph.Node) error {
	for _, n := range nodes {
		err := r.lower(n)
		if err == nil {
			continue
		}
		if err := r.lacking.Collect(err); err != nil {
			return err
		}
		r.postpone(n)
	}
	return nil
}

func (r *resolver) lower(n *graph.Node) error {
	n.Inputs = r.replaced(n.Inputs)
	if err := ops.Check(n); err != nil {
		return err
	}
	if n.Bodies != nil {
		return r.control(n)
	}
	if r.isSelection(n) {
		r.call(n)
		return nil
	}
	awaited := ops.Awaits(n)
	if !r.inBody || n.Op != "Slice" { // which will be a call
		for _, v := range awaited {
			r.awaited[v] = true
		}
	}
	if len(awaited) > 0 || r.anyUnknown(n.Inputs) {
		r.postpone(n)
		return nil
	}
	outputs, err := r.Lower(n)
	for i, v := range outputs {
		r.lowered[n.Outputs[i]] = v
	}
	return err
}

func (r *resolver) anyUnknown(values []*graph.Value) bool {
	return len(r.unknown) > 0 && slices.ContainsFunc(values, func(v *graph.Value) bool { return r.unknown[v] })
}

func (r *resolver) postpone(n *graph.Node) {
	r.postponed = append(r.postponed, n)
	for _, v := range n.Outputs {
		r.unknown[v] = true
	}
}

// cut makes g end in the values that the calls, the postponed nodes or the model's caller need from it.
func (r *resolver) cut(g, later *graph.Graph) *Rest {
	if len(later.Nodes) == 0 {
		return nil
	}
	rest := &Rest{Source: &graph.Graph{Nodes: r.postponed, Outputs: g.Outputs}}
	g.Outputs = nil
	places := map[*graph.Value]int{}
	for _, v := range later.Reads() {
		if !r.unknown[v] && !v.IsConstant() {
			places[v] = len(g.Outputs)
			g.Outputs = append(g.Outputs, v)
			rest.Awaited = append(rest.Awaited, r.awaited[v])
		}
	}
	rest.Source.Inputs = slices.Clone(g.Outputs)
	for _, n := range r.calls {
		rest.Calls = append(rest.Calls, newCall(n, places))
		for _, v := range n.Outputs {
			rest.Source.Inputs = append(rest.Source.Inputs, v)
			rest.Awaited = append(rest.Awaited, r.awaited[v])
		}
	}
	rest.Source = rest.Source.Clone()
	return rest
}

func constantBytes(g *graph.Graph) int {
	total := 0
	for _, data := range g.Constants() {
		total += len(data)
	}
	return total
}
