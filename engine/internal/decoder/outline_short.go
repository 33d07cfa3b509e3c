package decoder

import "edged/engine/internal/graph"

// Short returns the graphs beyond Usual that a GPU compiles for the last few tokens of prompts, which have kernels of their own.
func (o Outline) Short() ([]*graph.Graph, error) {
	m := o.model
	var shapes []shape
	for tokens := 2; tokens <= min(mostBatched, m.Context()); tokens *= 2 {
		shapes = append(shapes, o.deepest(tokens, 1))
	}
	graphs, err := o.graphs(shapes...)
	if err != nil {
		return nil, err
	}
	return graphs[1:], nil // the first is Usual's too
}
