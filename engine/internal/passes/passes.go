// Package passes turns a graph as it was read into one that a back end can
// run: every shape known, constants computed, and neighbours fused.
package passes

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

var rewrites = []struct {
	name string
	run  func(*graph.Graph)
}{
	{"recognise activation functions", everyNode(recogniseFunction)},
	{"recognise norms", everyNode(recogniseNorm)},
	{"recognise attention", everyNode(recogniseAttention)},
	{"shorten long sums", everyNode(shortenSums)},
	{"make dense layers convolutions", everyNode(denseToConv)},
	{"fold padding into convolution", everyNode(foldPadding)},
	{"rejoin what was split", everyNode(rejoinSlices)},
	{"fuse followers", fuseFollowers}, // it hides the forms that those above look for
	{"fuse projections", fuseProjections},
	{"drop needless quantising", dropRequantizing},
}

// Check lists every operator that source needs and edged lacks, whatever its input shapes.
func Check(source *graph.Graph) error {
	g := source.Clone()
	dropDeadNodes(g)
	var lacking graph.Unsupported
	for _, n := range g.Nodes {
		if err := lacking.Collect(ops.Check(n)); err != nil {
			return err
		}
		for _, body := range n.Bodies {
			if err := lacking.Collect(Check(body)); err != nil {
				return err
			}
		}
	}
	return lacking.Err()
}

// Optimize rewrites a resolved graph so that it gives the same answers with less work.
func Optimize(g *graph.Graph) error {
	needed := make(map[*graph.Value]bool, len(g.Nodes))
	var before, after []*graph.Value
	for _, rewrite := range rewrites {
		before = wiring(before[:0], g)
		rewrite.run(g)
		after = wiring(after[:0], g)
		if slices.Equal(before, after) { // as after most passes, and the checks cost more than they do
			continue
		}
		keepNeeded(g, needed) // dead nodes would count as readers
		if err := g.CheckOrder(); err != nil {
			return fmt.Errorf("a fault in edged's pass %q; please report it: %w", rewrite.name, err)
		}
	}
	return realize(g, isConv)
}

// wiring appends what each node reads and makes, and then the graph's outputs.
func wiring(list []*graph.Value, g *graph.Graph) []*graph.Value {
	add := func(values []*graph.Value) {
		for _, v := range values {
			if v == nil || !v.IsConstant() { // a weight must be free to go once a pass has replaced it
				list = append(list, v)
			}
		}
	}
	for _, n := range g.Nodes {
		add(n.Inputs)
		add(n.Outputs)
	}
	add(g.Outputs)
	return list
}

// dropDeadNodes also drops an operator's optional outputs that nothing reads, such as Dropout's mask.
// It keeps what writes state, since a later run reads that.
func dropDeadNodes(g *graph.Graph) { keepNeeded(g, make(map[*graph.Value]bool, len(g.Nodes))) }

// keepNeeded is dropDeadNodes with a map to work in.
func keepNeeded(g *graph.Graph, needed map[*graph.Value]bool) {
	clear(needed)
	for _, v := range g.Outputs {
		needed[v] = true
	}
	isNeeded := func(v *graph.Value) bool { return needed[v] || v.State != nil }
	live := make([]*graph.Node, 0, len(g.Nodes))
	for _, n := range slices.Backward(g.Nodes) {
		if !slices.ContainsFunc(n.Outputs, isNeeded) {
			continue
		}
		// Split's parts are sized by how many there are, and a body gives all its outputs.
		for n.Kernel == nil && n.Op != "Split" && n.Bodies == nil && !isNeeded(n.Outputs[len(n.Outputs)-1]) {
			n.Outputs = n.Outputs[:len(n.Outputs)-1]
		}
		live = append(live, n)
		for _, v := range n.Inputs {
			if v != nil && !v.IsConstant() {
				needed[v] = true
			}
		}
	}
	slices.Reverse(live)
	g.Nodes = live
}
