package plan_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// expectAsFresh requires a runner's answer to be that of one that has never seen another size, to the bit.
func expectAsFresh(t *testing.T, seasoned *plan.Runner, inputs []tensor.Tensor) {
	t.Helper()
	fresh := &plan.Runner{Source: seasoned.Source}
	defer fresh.Close()
	want, wantErr := fresh.Run(inputs)
	got, err := seasoned.Run(inputs)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("at %v got %v, want %v", inputs[0].Shape, err, wantErr)
	}
	for i := range want {
		if !got[i].Shape.Equal(want[i].Shape) || !bytes.Equal(got[i].Data, want[i].Data) {
			t.Fatalf("at %v, output %d differs from a fresh plan's", inputs[0].Shape, i)
		}
	}
}

func TestNewSizesOfRealModelsWorkOnNoWeights(t *testing.T) {
	for _, v := range enginetest.VaryingModels(t) {
		t.Run(v.Name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			runner := &plan.Runner{Source: v.Graph(t)}
			defer runner.Close()
			var allocated, held []int
			for i := range 40 {
				inputs := v.Request(r, 0.1)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				if err := runner.Prepare(nil, inputs); err != nil {
					t.Fatal(err)
				}
				runtime.ReadMemStats(&after)
				host, _ := runner.Memory()
				allocated = append(allocated, int(after.TotalAlloc-before.TotalAlloc))
				held = append(held, host)
				if i%10 == 9 {
					expectAsFresh(t, runner, inputs)
				}
			}
			if median := slices.Sorted(slices.Values(allocated))[len(allocated)/2]; median > allocated[0]/5 || !runner.TrustsPlaceholders() {
				t.Errorf("a new size allocates %d bytes, and the first %d", median, allocated[0])
			}
			if early, late := slices.Max(held[:20]), slices.Max(held[20:]); late > early*5/4 {
				t.Errorf("its memory grew from %d to %d", early, late)
			}
		})
	}
}

func TestRandomNetworksAnswerAlikeAtSizesThatAreNew(t *testing.T) {
	for seed := range uint64(60) {
		m := enginetest.RandomNetwork(seed)
		runner := &plan.Runner{Source: &m.Graph}
		for _, batch := range []int{1, 3, 2, 4} {
			var inputs []tensor.Tensor
			for _, given := range m.Feed {
				inputs = append(inputs, m.Random(-1, 1, slices.Concat([]int{batch}, given.Shape[1:])...).Tensor)
			}
			expectAsFresh(t, runner, inputs)
		}
		if !runner.TrustsPlaceholders() {
			t.Errorf("network %d: a placeholder was read", seed)
		}
		runner.Close()
	}
}

func TestRewrittenWeightsAreRightAtEverySize(t *testing.T) {
	m := enginetest.RewrittenWeights()
	runner := &plan.Runner{Source: &m.Graph}
	defer runner.Close()
	for side := 1; side < 30; side++ {
		expectAsFresh(t, runner, []tensor.Tensor{m.Random(-1, 1, 1, 48, side, 5).Tensor})
		if side%4 == 0 {
			runtime.GC() // which frees what only earlier plans held
		}
	}
	if !runner.TrustsPlaceholders() {
		t.Error("a placeholder was read")
	}
}

// prying reads every layer's weights, as a back end must not.
type prying struct{}

func (prying) Refuses(*graph.Node) string { return "" }

func (prying) Compile(g *graph.Graph) (plan.Program, error) {
	for _, n := range g.Nodes {
		if _, isLayer := n.Kernel.(ops.Conv); isLayer {
			n.Inputs[ops.ConvWeights].Tensor = n.Inputs[ops.ConvWeights].Clone()
		}
	}
	return cpu.Compile(g)
}

func TestReadingAPlaceholderCostsOnlySpeed(t *testing.T) {
	m := enginetest.RewrittenWeights()
	runner := &plan.Runner{Source: &m.Graph, Accelerator: prying{}}
	defer runner.Close()
	for side := 1; side < 5; side++ {
		expectAsFresh(t, runner, []tensor.Tensor{m.Random(-1, 1, 1, 48, side, 5).Tensor})
	}
	if runner.TrustsPlaceholders() {
		t.Error("the read went unnoticed")
	}
}

func TestOutputsCanBeFedBackAtAnotherSize(t *testing.T) {
	m := enginetest.New(1)
	a, b := m.Input(2), m.Input(2)
	first := graph.Attrs{"axis": 0}
	m.Output(m.Op("Concat", first, b, m.Op("Neg", nil, a)), m.Op("Concat", first, a, m.Op("Sigmoid", nil, b)))
	runner := &plan.Runner{Source: &m.Graph}
	defer runner.Close()
	if _, err := runner.Run([]tensor.Tensor{m.Random(-1, 1, 4096).Tensor, m.Random(-1, 1, 4096).Tensor}); err != nil {
		t.Fatal(err)
	}
	state := m.Feed
	for range 8 {
		want, err := (&enginetest.Model{Graph: m.Graph, Feed: []tensor.Tensor{state[0].Clone(), state[1].Clone()}}).Case()
		if err == nil {
			state, err = runner.Run(state)
		}
		for i := 0; err == nil && i < len(state); i++ {
			err = enginetest.Compare(state[i], want.Want[i], enginetest.ToleranceFP32)
		}
		if err != nil {
			t.Fatal(err)
		}
		state = []tensor.Tensor{state[1], state[0]}
	}
}
