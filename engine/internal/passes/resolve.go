package passes

import (
	"fmt"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Folding may make this much, plus copies of the model's own constants: a quantised weight grows fourfold at each step.
const (
	foldAllowance = 256 << 20
	foldCopies    = 16
)

// Rest is the part of a model whose shapes depend on what the first part computes.
type Rest struct {
	// Source takes the first part's outputs, and gives the model's.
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
	g, rest, _, err := resolve(source, inputs, claim)
	return g, rest, err
}

// ResolveHolding also lists the constants that it computed and held until the end, needed or not.
func ResolveHolding(source *graph.Graph, inputs []tensor.Tensor) (_ *graph.Graph, _ *Rest, held [][]byte, _ error) {
	return resolve(source, inputs, nil)
}

func resolve(source *graph.Graph, inputs []tensor.Tensor, claim *admit.Claim) (_ *graph.Graph, _ *Rest, held [][]byte, _ error) {
	g := source.Clone()
	for i, t := range inputs {
		if err := t.Shape.Check(); err != nil {
			return nil, nil, nil, fmt.Errorf("input %q: %w", g.Inputs[i].Name, err)
		}
		g.Inputs[i].Shape, g.Inputs[i].Data = slices.Clone(t.Shape), t.Data
	}
	dropDeadNodes(g)
	widenHalves(g)
	r := resolver{
		Builder: ops.Builder{Budget: foldAllowance + foldCopies*constantBytes(g), Claim: claim},
		lowered: map[*graph.Value]*graph.Value{}, unknown: map[*graph.Value]bool{}, awaited: map[*graph.Value]bool{},
	}
	for _, n := range g.Nodes {
		if err := r.lacking.Collect(r.lower(n)); err != nil { // it carries on, to list everything that is lacking
			return nil, nil, nil, err
		}
	}
	g.Nodes, g.Outputs = r.Nodes, r.replaced(g.Outputs)
	held = g.Constants()
	for _, v := range r.lowered {
		held = append(held, v.Data)
	}
	rest := r.cut(g)
	dropDeadNodes(g)
	return g, rest, held, r.lacking.Err()
}

type resolver struct {
	ops.Builder
	lowered          map[*graph.Value]*graph.Value
	unknown, awaited map[*graph.Value]bool
	postponed        []*graph.Node
	lacking          graph.Unsupported
}

func (r *resolver) replaced(values []*graph.Value) []*graph.Value {
	for i, v := range values {
		if replacement := r.lowered[v]; replacement != nil {
			values[i] = replacement
		}
	}
	return values
}

func (r *resolver) lower(n *graph.Node) (err error) {
	var outputs []*graph.Value
	n.Inputs = r.replaced(n.Inputs)
	if err = ops.Check(n); err == nil {
		awaited := ops.Awaits(n)
		for _, v := range awaited {
			r.awaited[v] = true
		}
		if len(awaited) == 0 && !slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return r.unknown[v] }) {
			outputs, err = r.Lower(n)
		}
	}
	if outputs == nil {
		r.postponed = append(r.postponed, n)
	}
	for i, v := range n.Outputs {
		if r.unknown[v] = outputs == nil; outputs != nil {
			r.lowered[v] = outputs[i]
		}
	}
	return err
}

// cut makes g end in the values that the postponed nodes, or the model's caller, need from it.
func (r *resolver) cut(g *graph.Graph) *Rest {
	if len(r.postponed) == 0 {
		return nil
	}
	rest := &Rest{Source: &graph.Graph{Nodes: r.postponed, Outputs: g.Outputs}}
	g.Outputs = nil
	for _, v := range rest.Source.Reads() {
		if !r.unknown[v] && !v.IsConstant() {
			g.Outputs, rest.Awaited = append(g.Outputs, v), append(rest.Awaited, r.awaited[v])
		}
	}
	rest.Source.Inputs = g.Outputs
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
