// Package budget works out what a model takes on a GPU, and how to lay out one that would take more than it may.
// It touches no driver.
package budget

import (
	"slices"
	"sort"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// Way is what becomes of the weights that do not fit.
type Way string

// The ways.
const (
	Whole  Way = ""
	Layers Way = "cpu"    // the last layers run on the CPU: in a vision model they do the least work for their weights
	Stream Way = "stream" // the smallest pass through a double buffer, which is then small too
)

// Layout is a Way and how far it is taken. The zero value keeps the whole model on the GPU.
type Layout struct {
	Way Way
	// Nodes is how many, from the first, the GPU may take. Those that it refuses anyway do
	// not count, so that graphs which differ only in those are divided at the same place.
	Nodes int
	// Weights smaller than Largest bytes are streamed, and so are the first Ties of just that size.
	Largest, Ties int
}

// Portion is a Layout applied to one graph.
type Portion struct {
	dispatch.Target
	layout Layout
	onCPU  map[*graph.Node]bool
}

// Apply takes an optimised graph.
func (l Layout) Apply(g *graph.Graph, target dispatch.Target) *Portion {
	p := &Portion{Target: target, layout: l, onCPU: map[*graph.Node]bool{}}
	if l.Way != Layers {
		return p
	}
	taken := 0
	for _, n := range g.Nodes {
		if target.Refuses(n) == "" {
			p.onCPU[n] = taken >= l.Nodes
			taken++
		}
	}
	return p
}

// Refuses says why a node must run on the CPU, or returns "".
func (p *Portion) Refuses(n *graph.Node) string {
	if p.onCPU[n] {
		return "the GPU's budget has no room for it"
	}
	return p.Target.Refuses(n)
}

// Build plans one of the graph's parts. They must come in order.
func (p *Portion) Build(part *graph.Graph) *dispatch.Plan {
	built := dispatch.Build(part, p.Target)
	if p.layout.Way != Stream {
		return built
	}
	for _, b := range built.Streamable() {
		if b.Room() == p.layout.Largest && p.layout.Ties > 0 {
			b.Heap, p.layout.Ties = dispatch.Streamed, p.layout.Ties-1
		} else if b.Room() < p.layout.Largest {
			b.Heap = dispatch.Streamed
		}
	}
	return built
}

// Work is what a model must have room for: optimised graphs that share their weights, of which
// the first stays compiled beside any one of the others.
type Work struct {
	Target dispatch.Target
	Graphs []*graph.Graph
	// Roomy has Fit leave room for a second plan if it can, so that the weights stay while one plan replaces another.
	Roomy bool
}

// Need is the GPU's share of some work. Working includes any double buffer.
type Need struct {
	dispatch.Need
	Streamed     int // bytes of weights, which stay on the host
	DoubleBuffer int // that they pass through
	// AllWorking is Working with all the graphs compiled at once, and Plans are those that they then have.
	AllWorking int
	Plans      []*dispatch.Plan
	streamable []int
}

// Need returns what the work takes under a layout.
func (w Work) Need(l Layout) Need {
	total, most := w.needOf(w.Graphs[0], l), 0
	for _, g := range w.Graphs[1:] {
		other := w.needOf(g, l)
		most = max(most, other.Working)
		total.AllWorking += other.Working
		total.Plans = append(total.Plans, other.Plans...)
	}
	total.DoubleBuffer = 2 * l.Largest
	total.AllWorking += total.Working + total.DoubleBuffer
	total.Working += most + total.DoubleBuffer
	return total
}

func (w Work) needOf(g *graph.Graph, l Layout) (n Need) {
	portion := l.Apply(g, w.Target)
	_, parts := plan.Parts(g, portion)
	for _, part := range parts {
		built := portion.Build(part)
		own := built.Need(w.Target.Limits)
		n.Weights += own.Weights
		n.Cache += own.Cache
		n.Working += own.Working
		n.Plans = append(n.Plans, built)
		for _, b := range built.Streamable() {
			if b.Heap == dispatch.Streamed {
				n.Streamed += b.Room()
			} else {
				n.streamable = append(n.streamable, b.Room())
			}
		}
	}
	return n
}

// Fit returns the layout that keeps most on the GPU within so many bytes.
// It takes the given way, unless that is Stream and even the double buffer is too much.
func (w Work) Fit(bytes int, way Way) Layout {
	whole := w.Need(Layout{})
	if whole.Total() <= bytes {
		return Layout{}
	}
	if w.Roomy {
		if l := (Work{Target: w.Target, Graphs: slices.Repeat(w.Graphs, 2)}).Fit(bytes, way); l.Way == way {
			return l
		}
	}
	if l, ok := streaming(whole, bytes); ok && way == Stream {
		return l
	}
	nodes := len(w.Graphs[0].Nodes)
	if nodes == 0 {
		return Layout{}
	}
	tooMany := func(count int) bool { return w.Need(Layout{Way: Layers, Nodes: count + 1}).Total() > bytes }
	return Layout{Way: Layers, Nodes: sort.Search(nodes-1, tooMany)}
}

func streaming(whole Need, bytes int) (Layout, bool) {
	l, left := Layout{Way: Stream}, whole.Total()
	for _, size := range slices.Sorted(slices.Values(whole.streamable)) {
		if size != l.Largest {
			l.Largest, l.Ties = size, 0
		}
		if l.Ties, left = l.Ties+1, left-size; left+2*size <= bytes {
			return l, true
		}
	}
	return Layout{}, false
}
