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
	foldingCopies = 2       // of the constant in hand, as for a cast and then a product
	// garbagePercent of the heap waits to be collected while a model is prepared; see plan.CollectOften.
	garbagePercent = 5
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
	g, rest, folded, err := passes.ResolveHolding(loaded.Graph, inputs)
	if err != nil {
		return source.UnfitShapes(inputs, err)
	}
	g, _ = passes.Foresee(g, rest)
	asRead, resolved := holdings{}.with(loaded.Graph.Constants()...), g.Constants()
	if err := passes.Optimize(g); err != nil {
		return err
	}
	graphs := []*graph.Graph{g}
	var layout budget.Layout
	if e.place != onCPU {
		layout = e.place.divide(graphs, !loaded.Fixed, e.options.Options, nil)
	}
	willBeTimed := e.heed(e.place.choose(e.options.Options, loaded.Graph))
	e.needsTrial = willBeTimed && e.place == onCPU // beside a GPU, the CPU's plan is counted below

	kept := holdings{}.with(rest.Constants()...) // to plan other shapes
	if !loaded.Fixed {
		kept = asRead
	}
	parts := e.addPlans(graphs, layout, kept)
	for _, v := range g.Inputs {
		e.Host.Activations += int64(v.Bytes())
	}
	e.Host.Overhead += int64(len(loaded.Graph.Nodes)+len(g.Nodes)) * nodeBytes
	e.Host.Overhead += garbageBytes(asRead.bytes(), e.Host.Activations)

	// The most is held at the end of folding, of rewriting, or of compiling.
	settled := e.Host.Weights + e.Host.Activations
	optimised := kept.with(g.Constants()...).bytes()
	folding := asRead.with(folded...).bytes() + foldingCopies*asRead.largestNew(folded)
	rewriting := optimised + holdings{}.with(resolved...).largestNew(g.Constants())
	whilePacking := settled + parts.largest // the CPU frees the weights as it packs them
	most := max(folding, rewriting+rewriting*garbagePercent/100, whilePacking)
	if e.place != onCPU {
		// Go gives back what the passes freed only once the model has loaded.
		held := max(folding, rewriting, optimised+parts.packed+parts.largest+e.Host.Activations)
		if layout.Way != budget.Whole && e.options.Overflow == "auto" { // the way that was timed first leaves its copy as garbage
			held += parts.packed
		}
		if willBeTimed { // the CPU keeps its plan meanwhile
			rival := cpu.Measure(g, e.kernels)
			planning := max(folding, asRead.with(resolved...).with(g.Constants()...).bytes())
			held = planning + int64(rival.Packed+rival.Working) + e.Host.Activations
		}
		most = e.peakBesideDriver(held, parts.driverWork, loaded.Fixed)
	}
	e.Host.Loading = max(most, settled) - settled
	return nil
}

// garbageBytes is what Go leaves uncollected. It collects most often while it loads a large model; see plan.CollectOften.
func garbageBytes(weights, activations int64) int64 {
	const large = 8 * mib
	if weights >= large {
		return leastHeapBytes / 2
	}
	return min(weights+activations, leastHeapBytes)
}

// peakBesideDriver is the most that the host holds while a GPU compiles a model and takes its weights, given what Go's heap holds.
func (e *estimator) peakBesideDriver(held int64, work driverWork, onePlan bool) int64 {
	if e.Unified && onePlan { // the GPU's share is taken only after that plan is compiled
		work.compiling -= e.GPU.Weights + e.GPU.Activations + e.GPU.Overhead
	}
	return held + held*garbagePercent/100 + max(work.compiling, work.uploading)
}
