package passes_test

import (
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// The operators' own cases sum like terms, which shows drift. These sum unlike ones, which shows a term that is misplaced.
func TestShortenedSumsTakeEveryTermOnce(t *testing.T) {
	for name, build := range map[string]func(*enginetest.Model) *graph.Value{
		"a middle axis with a remainder": func(m *enginetest.Model) *graph.Value {
			return m.Op("ReduceMean", graph.Attrs{"axes": []int{1}}, m.Input(2, 5003, 3))
		},
		"axes that are apart": func(m *enginetest.Model) *graph.Value {
			return m.Op("ReduceSum", nil, m.Input(3, 2, 5120, 1), m.Ints(0, 2, 3))
		},
		"a log-softmax": func(m *enginetest.Model) *graph.Value {
			return m.Op("LogSoftmax", graph.Attrs{"axis": 0}, m.Input(17001, 2))
		},
		"a padded pool": func(m *enginetest.Model) *graph.Value {
			window := graph.Attrs{"kernel_shape": []int{70, 65}, "strides": []int{9, 7}, "pads": []int{3, 0, 5, 2}, "ceil_mode": 1}
			return m.Op("AveragePool", window, m.Input(1, 3, 90, 80))
		},
		"a dense layer": func(m *enginetest.Model) *graph.Value {
			return m.Op("MatMul", nil, m.Input(2, 33001), m.Random(-1, 1, 33001, 3))
		},
		"a batch of products": func(m *enginetest.Model) *graph.Value {
			return m.Op("MatMul", nil, m.Input(2, 1, 33001), m.Input(33001, 2))
		},
	} {
		m := enginetest.New(1)
		m.Output(build(m))
		if err := m.Check(nil, enginetest.ToleranceFP32); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if g, err := enginetest.Optimized(&m.Graph, m.Feed); err != nil || len(g.Nodes) < 2 {
			t.Errorf("%s was not split: %v", name, err)
		}
	}
}

func TestAddingAndSubtractingALargeNumberStillRounds(t *testing.T) {
	m := enginetest.New(1)
	large := &graph.Value{Name: "large", Tensor: tensor.Of(tensor.Float32, nil, float32(0x1.8p23))}
	m.Output(m.Op("Sub", nil, m.Op("Add", nil, m.Input(40), large), large))
	if err := m.Check(nil, enginetest.EachWithin(0, 0)); err != nil {
		t.Error(err)
	}
}
