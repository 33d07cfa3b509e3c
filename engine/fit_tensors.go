package engine

import (
	"maps"

	"edged/engine/internal/budget"
	"edged/engine/internal/cpu"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
)

// holdings are constants by address, so that what several graphs share counts once.
type holdings map[*byte]int

func (h holdings) with(data ...[]byte) holdings {
	all := holdings{}
	maps.Copy(all, h)
	for _, d := range data {
		if len(d) > 0 {
			all[&d[0]] = max(all[&d[0]], len(d))
		}
	}
	return all
}

func (h holdings) bytes() (total int64) {
	for _, size := range h {
		total += int64(size)
	}
	return total
}

func (h holdings) largestNew(data [][]byte) (most int64) {
	for _, d := range data {
		if len(d) > 0 && h[&d[0]] == 0 {
			most = max(most, int64(len(d)))
		}
	}
	return most
}

// tensors follows an ONNX model through the steps of loading, with hollow weights.
func (f *fitting) tensors(path string) error {
	l, err := loadWith(onnx.ReadHollow, path)
	if err != nil {
		return err
	}
	inputs, err := l.shapesFor(f.Shapes)
	if err != nil {
		return err
	}
	g, _, folded, err := passes.ResolveHolding(l.source, inputs)
	if err != nil {
		return unfitShapes(inputs, err)
	}
	source, resolved := holdings{}.with(l.source.Constants()...), g.Constants()
	if err := passes.Optimize(g); err != nil {
		return err
	}
	work, timing := budget.Work{Graphs: []*graph.Graph{g}, Roomy: !l.fixed}, false
	var layout budget.Layout
	if f.place != onCPU {
		work.Target = f.place.ration.Target
		layout = f.place.divide(work, f.Options, nil)
	}
	gpu := f.place
	if f.Options.Backend == "auto" {
		timing = f.choose(l.source)
	}

	var kept holdings // to plan other shapes
	if !l.fixed {
		kept = source
	}
	parts := f.addParts(work, layout, kept)
	var ports int64
	for _, v := range g.Inputs {
		ports += int64(v.Bytes())
	}
	f.Host.Activations += ports
	f.Host.Overhead += int64(len(l.source.Nodes)+len(g.Nodes))*nodeBytes + min(f.Host.Weights+f.GPU.Weights, garbageBytes)

	// The most is held at the end of folding, of rewriting, or of compiling.
	settled := f.Host.Weights + f.Host.Activations
	optimised, compiling := kept.with(g.Constants()...).bytes(), settled+parts.largest
	if f.place != onCPU { // only the CPU frees the weights as it packs them
		compiling = optimised + parts.packed + f.Host.Activations + parts.largest
	}
	if timing {
		other := cpu.Measure(g, f.kernels)
		compiling = source.with(resolved...).with(g.Constants()...).bytes() + int64(other.Packed+other.Working) + f.Host.Activations
		if f.place == onCPU && gpu.ration.Emulated { // a small GPU gives up after its first layers, but software may not
			compiling += compilerBytes + int64(work.Need(layout).Total())
		}
	}
	const foldingCopies = 2 // of the constant in hand, as for a cast and then a product
	before := max(source.with(folded...).bytes()+foldingCopies*source.largestNew(folded), optimised+holdings{}.with(resolved...).largestNew(g.Constants()))
	if f.Unified { // the GPU's share is not taken until the end
		before -= f.GPU.Weights + f.GPU.Activations
	}
	f.Host.Loading = max(before, compiling, settled) - settled
	return nil
}

const (
	nodeBytes    = 4 << 10 // as it is read, or as it is run
	garbageBytes = 2 << 20
)

// choose follows what "auto" found before. Failing that it guesses, and reports that both back ends will be timed.
func (f *fitting) choose(source *graph.Graph) (timing bool) {
	if f.place == onCPU {
		f.Choice = "there is no Vulkan device"
		return false
	}
	v, found := verdict{}, false
	if f.place.gpu != nil {
		v, found = recall(source, f.place)
	}
	if !found {
		v = verdict{UseGPU: f.place.ration.FixedSizes, Reason: "both back ends are timed when it is first opened, and this one is likely to be the faster"}
	}
	if f.Choice = v.Reason; !v.UseGPU {
		f.place = onCPU
	}
	return !found
}

// packing is the bytes of the weights that the host holds in a back end's order, and of the largest layer's.
type packing struct{ packed, largest int64 }

// addParts counts what stays once the model is compiled.
func (f *fitting) addParts(work budget.Work, layout budget.Layout, kept holdings) (p packing) {
	g := work.Graphs[0]
	var refuser plan.Refuser
	if f.place != onCPU {
		need := work.Need(layout)
		f.GPU.Weights, f.GPU.Activations = int64(need.Weights), int64(need.Working)
		refuser, p.packed = layout.Apply(g, work.Target), int64(need.Streamed)
		f.addDriver(need.Steps)
	}
	onHost, _ := plan.Parts(g, refuser)
	for _, part := range onHost {
		size := cpu.Measure(part, f.kernels)
		kept, p.packed, p.largest = kept.with(size.Constants...), p.packed+int64(size.Packed), max(p.largest, int64(size.LargestPacked))
		f.Host.Activations += int64(size.Working)
	}
	f.Host.Weights = kept.bytes() + p.packed
	return p
}
