package decoder

import (
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
)

// Outline is the work that a model will do, as optimised graphs. Making it reads none of the matrices.
// Each list starts with the graph that always stays compiled.
type Outline struct {
	model *Model
}

// Sketch reports what Load would find wrong with a file or a configuration. It leaves the file to the caller.
func Sketch(file *gguf.File, config Config) (Outline, error) {
	m, err := configure(file, config)
	return Outline{m}, err
}

// Usual returns the graphs that answering prompts compiles.
func (o Outline) Usual() ([]*graph.Graph, error) {
	m := o.model
	batch := min(m.Slots(), mostBatched)
	shapes := []shape{o.deepest(batch, batch)}
	for tokens := m.slice(m.Context()); tokens > mostBatched; tokens /= 2 {
		shapes = append(shapes, o.deepest(tokens, 1))
	}
	return o.graphs(shapes...)
}

// Largest returns those that need the most working memory of any.
func (o Outline) Largest() ([]*graph.Graph, error) {
	m := o.model
	withLogits := min(mostWithLogits, m.Context())
	return o.graphs(o.deepest(m.slice(m.Context()), 1), o.deepest(withLogits, withLogits), o.deepest(min(mostBatched, m.Context()), mostBatched))
}

// deepest is the shape of a pass that gives logits at the end of the context.
func (o Outline) deepest(tokens, results int) shape {
	s := o.model.shapeOf(tokens, results, o.model.Context()-1)
	s.consecutive = tokens > results || results > mostBatched
	s.logits = true
	return s
}

func (o Outline) graphs(shapes ...shape) (graphs []*graph.Graph, _ error) {
	for _, s := range append([]shape{o.model.shapeOf(1, 1, 0)}, shapes...) {
		source := form{o.model, s}.Graph()
		g, _, err := passes.Resolve(source, ops.Operands(source.Inputs))
		if err != nil {
			return nil, err
		}
		if err := passes.Optimize(g); err != nil {
			return nil, err
		}
		graphs = append(graphs, g)
	}
	return graphs, nil
}
