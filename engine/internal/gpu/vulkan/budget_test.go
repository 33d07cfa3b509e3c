package vulkan

import (
	"errors"
	"slices"
	"testing"

	"edged/engine/internal/budget"
	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/plan"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// residualNetwork takes any batch. Its layers are of two sizes, so that legs hold one or several.
func residualNetwork() *enginetest.Model {
	m := enginetest.New(1)
	x := m.Conv(m.Input(1, 3, 4, 4), 32, 3, nil)
	for range 12 {
		x = m.Op("Relu", nil, m.Op("Add", nil, x, m.Conv(m.Op("Relu", nil, m.Conv(x, 32, 3, nil)), 32, 1, nil)))
	}
	m.Inputs[0].Shape = tensor.Shape{tensor.Open, 3, 4, 4}
	return m.Output(m.Dense(m.Op("Flatten", nil, m.Op("GlobalAveragePool", nil, x)), 10))
}

func expectWithin(t *testing.T, d *Device, r *Budget) {
	t.Helper()
	if held := int(d.allocated.Load()); held > r.Bytes || held < r.Bytes/2 || (r.Spooled() > 0) != (r.Way == budget.Stream) {
		t.Errorf("%s: the GPU holds %d bytes of a budget of %d, and %d are streamed", r.Way, held, r.Bytes, r.Spooled())
	}
}

func TestAVisionModelAnswersAlikeWithHalfTheMemory(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	d, _ := openValidated(t, "fp16") // whose memory must be flushed
	m, a := residualNetwork(), d.accelerator(false)
	whole := &plan.Runner{Source: &m.Graph, Accelerator: a}
	var feeds, wants []tensor.Tensor
	for _, batch := range []int{1, 1, 1, 2, 3, 1} { // a plan's first run records, and later ones replay
		feed := m.Random(-1, 1, batch, 3, 4, 4).Tensor
		want, err := whole.Run([]tensor.Tensor{feed})
		if err != nil {
			t.Fatal(err)
		}
		feeds, wants = append(feeds, feed), append(wants, want[0].Clone())
	}
	weights := whole.Programs()[0].(*Program).weights.size
	whole.Close()
	for way, tolerance := range map[budget.Way]float64{budget.Stream: 0, budget.Layers: 1e-5} {
		r := &Budget{Accelerator: a, Bytes: weights / 2, Way: way, ManyShapes: true}
		runner := &plan.Runner{Source: &m.Graph, Accelerator: r}
		for i, feed := range feeds {
			got, err := runner.Run([]tensor.Tensor{feed})
			if err == nil {
				err = enginetest.Compare(got[0], wants[i], enginetest.RelativeL2(tolerance))
			}
			if err != nil {
				t.Errorf("%s, request %d: %v", way, i, err)
			}
			expectWithin(t, d, r)
		}
		runner.Close()
	}
}

func TestALanguageModelAnswersAlikeWithHalfTheMemory(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", "/dev/null/none") // so the streamed weights have no file
	d, _ := openValidated(t, "pi")
	// The CPU rounds what it multiplies by quantised weights, so these are floats.
	spec := decodertest.Spec{Architecture: "llama", Layers: 8, Width: 64, Hidden: 128, Vocabulary: 96, Heads: 4, CacheHeads: 2, HeadWidth: 16, Formats: []quant.Format{quant.F16}}
	a := d.accelerator(false)
	config := decoder.Config{Accelerator: a, Context: 16, Slots: 2}
	answer := func(config decoder.Config, check func()) (tokens []int32, logits []float32) {
		m := spec.Load(t, config)
		defer m.Close()
		feed := decoder.Feed{Slot: 1, Tokens: spec.Tokens(3), Logits: 1} // which is padded
		for step := range 6 {
			p := decodertest.Step(t, m, feed)[0]
			tokens, logits = append(tokens, p.Token), append(logits, p.Logits...)
			feed.Tokens, feed.Logits = []int32{p.Token}, step/4
			m.Memory() // waits for the pass that it starts early
			check()
		}
		return tokens, logits
	}
	wantTokens, want := answer(config, func() {})
	outline, err := decoder.Sketch(spec.File(), config)
	if err != nil {
		t.Fatal(err)
	}
	largest, err := outline.Largest()
	if err != nil {
		t.Fatal(err)
	}
	work := budget.Work{Target: a.Target, Graphs: largest}
	for way, tolerance := range map[budget.Way]float64{budget.Stream: 0, budget.Layers: 1e-3} {
		r := &Budget{Accelerator: a, Bytes: work.Need(budget.Layout{}).Weights / 2, Way: way}
		r.Fixed, config.Accelerator = new(work.Fit(r.Bytes, way)), r
		tokens, got := answer(config, func() { expectWithin(t, d, r) })
		if distance := decodertest.Distance(got, want); !(distance <= tolerance) || !slices.Equal(tokens, wantTokens) {
			t.Errorf("%s: got %v for %v, with logits off by %.2g", way, tokens, wantTokens, distance)
		}
	}
}

func TestABudgetRefusesWhatItsLayoutHasNoRoomFor(t *testing.T) {
	d, _ := openValidated(t, "pi")
	m := residualNetwork()
	runner := &plan.Runner{Source: &m.Graph, Accelerator: &Budget{Accelerator: d.accelerator(false), Bytes: 4096, Fixed: &budget.Layout{}}}
	if _, err := runner.Run(m.Feed); !errors.Is(err, vk.ErrOutOfMemory) || d.allocated.Load() != 0 {
		t.Errorf("got %v, with %d bytes held", err, d.allocated.Load())
	}
	var tooLarge allocation
	defer d.free(&tooLarge)
	d.memory.MemoryHeaps[0].Size, d.memory.MemoryHeaps[1].Size = 1024, 1024
	if err := d.allocate(&tooLarge, 4096, stagingNeeds); !errors.Is(err, vk.ErrOutOfMemory) || errors.Is(err, plan.ErrOverBudget) {
		t.Errorf("beyond the heap: got %v", err)
	}
}
