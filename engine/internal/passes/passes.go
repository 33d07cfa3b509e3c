// Package passes turns a graph as it was read into one that a back end can
// run: every shape known, constants computed, and neighbours fused.
package passes

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

var rewrites = []struct {
	name string
	run  func(*graph.Graph)
}{
	{"drop dead nodes", dropDeadNodes}, // folding leaves some, and they would count as readers
	{"expand batch norm", expandBatchNorm},
	{"make dense layers convolutions", denseToConv},
	{"fold scale and shift into convolution", fuseIntoConv(foldAffine)},
	{"fuse residual into convolution", fuseIntoConv(fuseResidual)},
	{"fuse activation into convolution", fuseIntoConv(fuseActivation)},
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
	}
	return lacking.Err()
}

// Resolve returns a copy of source with the given input shapes, every other
// shape inferred and its constants folded, but nothing fused.
func Resolve(source *graph.Graph, inputs []tensor.Shape) (*graph.Graph, error) {
	g := source.Clone()
	for i, shape := range inputs {
		if err := shape.Check(); err != nil {
			return nil, fmt.Errorf("input %q: %w", g.Inputs[i].Name, err)
		}
		g.Inputs[i].Shape = slices.Clone(shape)
	}
	dropDeadNodes(g)
	return g, inferAndFold(g)
}

// Optimize rewrites a resolved graph so that it gives the same answers with less work.
func Optimize(g *graph.Graph) error {
	for _, rewrite := range rewrites {
		rewrite.run(g)
		if err := g.CheckOrder(); err != nil {
			return fmt.Errorf("a fault in edged's pass %q; please report it: %w", rewrite.name, err)
		}
	}
	return nil
}

// dropDeadNodes also drops optional outputs that nothing reads, such as Dropout's mask.
func dropDeadNodes(g *graph.Graph) {
	needed := map[*graph.Value]bool{}
	for _, v := range g.Outputs {
		needed[v] = true
	}
	var live []*graph.Node
	for _, n := range slices.Backward(g.Nodes) {
		for len(n.Outputs) > 0 && !needed[n.Outputs[len(n.Outputs)-1]] {
			n.Outputs = n.Outputs[:len(n.Outputs)-1]
		}
		if len(n.Outputs) == 0 {
			continue
		}
		live = append(live, n)
		for _, v := range n.Inputs {
			needed[v] = true
		}
	}
	slices.Reverse(live)
	g.Nodes = live
}
