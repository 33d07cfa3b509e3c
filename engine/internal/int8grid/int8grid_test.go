package int8grid_test

import (
	"slices"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
)

func TestAQuantisedLayersIntegersAreFound(t *testing.T) {
	m := enginetest.New(1)
	x := m.Op("MaxPool", graph.Attrs{"kernel_shape": []int{1, 1}}, m.Requantize(m.Input(1, 2, 3, 3), 0.25, 10))
	m.Output(x, m.Op("Sigmoid", nil, x))
	g, err := enginetest.Optimized(&m.Graph, m.Feed)
	if err != nil {
		t.Fatal(err)
	}
	grids := int8grid.Grids(g)
	if _, spurious := grids[g.Outputs[1]]; grids[g.Outputs[0]] != (int8grid.Grid{Step: 0.25, Zero: 10 - 128}) || spurious {
		t.Errorf("got %v", grids)
	}

	weights := m.Floats(-64, 63.5, 0.5, 0, 0, 0)
	weights.Shape = []int{2, 3}
	if got := int8grid.Steps(weights); !slices.Equal(got, []float32{0.5, 1}) || int8grid.Byte(-64, 0.5) != -128 {
		t.Errorf("got the steps %v", got)
	}
	if got := int8grid.Steps(m.Random(-1, 1, 2, 9)); got != nil {
		t.Errorf("weights that were never quantised have the steps %v", got)
	}
}
