package vulkan

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/admit"
	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/plan"
	"edged/engine/internal/quant"
)

func TestWeightsBeyondOneAllocationAreCutIntoSlabs(t *testing.T) {
	d, _ := openValidated(t, "pi")
	d.maxAllocationBytes = 128 << 10
	m := residualNetwork()
	if err := m.Check(d.accelerator(false), enginetest.ToleranceFP32); err != nil {
		t.Fatal(err)
	}
	weights := load(t, d, planOf(t, m, d.Target(false))).weights
	tooLarge := func(a allocation) bool { return a.size > d.maxAllocationBytes }
	if weights.size < 3*d.maxAllocationBytes || slices.ContainsFunc(weights.slabs, tooLarge) {
		t.Errorf("%d bytes of weights are in these slabs: %+v", weights.size, weights.slabs)
	}
}

func TestALanguageModelBeyondOneAllocationAnswersAlike(t *testing.T) {
	d, _ := openValidated(t, "pi")
	spec := decodertest.Spec{Architecture: "llama", Layers: 8, Width: 64, Hidden: 128, Vocabulary: 96, Heads: 4, CacheHeads: 2, HeadWidth: 16,
		Formats: []quant.Format{quant.F16}}
	answer := func() (logits []float32, held int) {
		m := spec.Load(t, decoder.Config{Accelerator: d.accelerator(false), Context: 16})
		defer m.Close()
		logits = slices.Clone(decodertest.Step(t, m, decoder.Feed{Tokens: spec.Tokens(1), Logits: 1})[0].Logits)
		_, held = m.Memory()
		return logits, held
	}
	want, held := answer()
	d.maxAllocationBytes = held / 4
	if got, _ := answer(); !slices.Equal(got, want) {
		t.Errorf("the logits are off by %.2g", decodertest.Distance(got, want))
	}
}

func TestWorkingMemoryBeyondOneAllocationIsRefusedByName(t *testing.T) {
	d, _ := openValidated(t, "pi")
	d.maxAllocationBytes = 1 << 20
	m := enginetest.New(1)
	const elements = 200 << 10 // each input fits, but not both
	m.Output(m.Op("Add", nil, m.Input(elements), m.Input(elements)))
	runner := &plan.Runner{Source: &m.Graph, Accelerator: d.accelerator(false)}
	defer runner.Close()
	_, err := runner.Run(m.Feed)
	if !errors.Is(err, admit.ErrTooLarge) || !strings.Contains(err.Error(), "2 MiB in one piece") || d.allocated.Load() != 0 {
		t.Errorf("got %v, with %d bytes held", err, d.allocated.Load())
	}
	runner.MayUseCPU = true
	if _, err := runner.Run(m.Feed); err != nil || runner.Accelerated() {
		t.Errorf("with the CPU to fall back on: %v", err)
	}
}

func TestALayerLargerThanTheStagingMemoryArrivesWhole(t *testing.T) {
	d, _ := openValidated(t, "fp16") // whose memory must be flushed
	content := make([]byte, 2*StagingBytes+1000)
	for i := range content {
		content[i] = byte(i % 251)
	}
	b := &dispatch.Buffer{Content: func() []byte { return content }}
	b.Offset = dispatch.Alignment
	b.Size = len(content) + 24
	var to allocation
	defer d.free(&to)
	if err := d.allocate(&to, b.Offset+b.Size, stagingNeeds); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(d.upload(&to, []*dispatch.Buffer{b}), d.invalidate(&to)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(to.host[b.Offset:], slices.Concat(content, make([]byte, 24))) {
		t.Error("the device does not hold the content followed by zeros")
	}
}
