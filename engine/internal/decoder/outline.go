package decoder

import (
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
)

// Outline is the work that a model will do. Making it reads none of the matrices.
type Outline struct {
	Context, Slots int
	// Usual are the graphs that answering prompts compiles. The first is the one that always stays.
	Usual []*graph.Graph
	// Largest are that first graph, and those that need the most working memory of any.
	Largest []*graph.Graph
}

// Sketch reports what Load would find wrong with a file or a configuration. It leaves the file to the caller.
func Sketch(file *gguf.File, config Config) (Outline, error) {
	m, err := configure(file, config)
	if err != nil {
		return Outline{}, err
	}
	build := func(tokens, results, lastPosition int, logits bool) *graph.Graph {
		s := m.shapeOf(tokens, results, lastPosition)
		s.consecutive, s.logits = tokens > results || results > mostBatched, logits
		return m.build(s, m.caches)
	}
	last, batch := m.Context()-1, min(m.Slots(), mostBatched)
	longest, withLogits := m.slice(m.Context()), min(mostWithLogits, m.Context())
	first := build(1, 1, 0, false)
	o := Outline{m.Context(), m.Slots(), []*graph.Graph{first, build(batch, batch, last, true)},
		[]*graph.Graph{first, build(longest, 1, last, true), build(withLogits, withLogits, last, true), build(min(mostBatched, m.Context()), mostBatched, last, true)}}
	for tokens := longest; tokens > mostBatched; tokens /= 2 {
		o.Usual = append(o.Usual, build(tokens, 1, last, true))
	}
	return o, nil
}

// OnCPU returns the bytes of the file and of the KV cache that some nodes use.
func OnCPU(parts []*graph.Graph) (weights, cache int) {
	matrices := map[*quant.Matrix]bool{}
	for _, part := range parts {
		for _, n := range part.Nodes {
			var p ops.Project // an embedding table is read only where tokens are looked up
			switch k := n.Kernel.(type) {
			case ops.Project:
				p = k
			case ops.QKV:
				p, cache = k.Project, cache+k.Cache.Bytes()
			}
			for _, m := range p.Matrices {
				matrices[m] = true
			}
		}
	}
	for m := range matrices {
		weights += len(m.Data)
	}
	return weights, cache
}
