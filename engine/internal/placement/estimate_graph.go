package placement

import (
	"edged/engine/internal/budget"
	"edged/engine/internal/cpu"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/source"
)

const (
	nodeBytes     = 4 << 10 // as it is read, or as it is run
	garbageBytes  = 2 << 20
	foldingCopies = 2 // of the constant in hand, as for a cast and then a product
)

// addGraph counts a model whose weights are read into memory, and so also follows it through the steps of loading.
func (e *estimator) addGraph(path string) error {
	loaded, err := source.LoadHollow(path)
	if err != nil {
		return err
	}
	inputs, err := loaded.ShapesFor(e.options.Shapes)
	if err != nil {
		return err
	}
	g, _, folded, err := passes.ResolveHolding(loaded.Graph, inputs)
	if err != nil {
		return source.UnfitShapes(inputs, err)
	}
	asRead, resolved := holdings{}.with(loaded.Graph.Constants()...), g.Constants()
	if err := passes.Optimize(g); err != nil {
		return err
	}
	graphs := []*graph.Graph{g}
	var layout budget.Layout
	if e.place != onCPU {
		layout = e.place.divide(graphs, !loaded.Fixed, e.options.Options, nil)
	}
	gpu := e.place.gpu
	willBeTimed := e.choose(loaded.Graph).basis == guess

	var kept holdings // to plan other shapes
	if !loaded.Fixed {
		kept = asRead
	}
	parts := e.addPlans(graphs, layout, kept)
	for _, v := range g.Inputs {
		e.Host.Activations += int64(v.Bytes())
	}
	e.Host.Overhead += int64(len(loaded.Graph.Nodes)+len(g.Nodes)) * nodeBytes
	e.Host.Overhead += min(e.Host.Weights+e.GPU.Weights, garbageBytes)

	// The most is held at the end of folding, of rewriting, or of compiling.
	settled := e.Host.Weights + e.Host.Activations
	optimised := kept.with(g.Constants()...).bytes()
	folding := asRead.with(folded...).bytes() + foldingCopies*asRead.largestNew(folded)
	rewriting := optimised + holdings{}.with(resolved...).largestNew(g.Constants())
	beforeCompiling := max(folding, rewriting)
	if e.Unified { // the GPU's share is not taken until the end
		beforeCompiling -= e.GPU.Weights + e.GPU.Activations
	}
	var compiling int64
	switch {
	case willBeTimed:
		rival := cpu.Measure(g, e.kernels)
		compiling = asRead.with(resolved...).with(g.Constants()...).bytes() + int64(rival.Packed+rival.Working) + e.Host.Activations
		if e.place == onCPU && gpu.Emulated { // a small GPU gives up after its first layers, but software may not
			compiling += compilerBytes + int64(budget.Work{Target: gpu.Target, Graphs: graphs}.Need(layout).Total())
		}
	case e.place == onCPU: // which frees the weights as it packs them
		compiling = settled + parts.largest
	default:
		compiling = optimised + parts.packed + e.Host.Activations + parts.largest
	}
	e.Host.Loading = max(beforeCompiling, compiling, settled) - settled
	return nil
}
