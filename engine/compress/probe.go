package compress

import (
	"context"
	"slices"

	"edged/engine"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// probe runs g on the CPU, and shows see the wanted values for each sample. They last only until it returns.
func probe(ctx context.Context, g *graph.Graph, wanted []value, samples [][]engine.Tensor, see func(sample int, values []tensor.Tensor)) error {
	runner := plan.Runner{Source: &graph.Graph{Inputs: g.Inputs, Nodes: g.Nodes, Outputs: wanted}}
	defer runner.Close()
	for i, sample := range samples {
		if err := ctx.Err(); err != nil {
			return err
		}
		var inputs []tensor.Tensor
		for _, t := range sample {
			inputs = append(inputs, tensor.Tensor{Type: tensor.Type(t.Type), Shape: t.Shape, Data: t.Data})
		}
		values, err := runner.Run(inputs)
		if err != nil {
			return err
		}
		see(i, values)
	}
	return nil
}

// inputsOf lists what the layers read, once each.
func inputsOf(layers []layer) (inputs []value) {
	for _, l := range layers {
		if !slices.Contains(inputs, l.Inputs[0]) {
			inputs = append(inputs, l.Inputs[0])
		}
	}
	return inputs
}
