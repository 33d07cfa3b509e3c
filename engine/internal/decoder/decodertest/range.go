package decodertest

import (
	"strings"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/quant"
)

// Scaled gives a factor for each of some tensors in a model's one block.
type Scaled map[string]float32

// BeyondFP16 are models whose logits are ordinary, but come by way of numbers that fp16 cannot hold.
var BeyondFP16 = map[string]Scaled{
	"huge activations": {"ffn_up": 1e5},
	"tiny activations": {"ffn_norm": 1e-7, "ffn_up": 1e4, "ffn_gate": 1e4, "ffn_down": 1e5},
	"huge queries":     {"attn_q_norm": 1e6, "attn_k_norm": 1e-4},
	"huge weights":     {"ffn_down": 1e7},
	"tiny weights":     {"ffn_up": 1e3, "ffn_down": 1e-7},
}

func (s Scaled) load(t testing.TB, config decoder.Config) (*decoder.Model, []int32) {
	t.Helper()
	const prompt = 30
	spec := Spec{Architecture: "gemma3", Layers: 1, Width: 32, Hidden: 32, Vocabulary: 24, Heads: 1, CacheHeads: 1, HeadWidth: 32,
		Formats: []quant.Format{quant.F32}}
	file := spec.File()
	file.Metadata["gemma3.attention.layer_norm_rms_epsilon"] = 1e-20
	for name, factor := range s {
		weights := file.Tensors["blk.0."+name+".weight"].Tensor().Floats()
		for i := range weights {
			weights[i] *= factor
		}
	}
	config.Context = 64
	m, err := decoder.Load(file, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m, spec.Tokens(prompt)
}

// Distance returns how far a back end's logits for a prompt are from the Reference's.
func (s Scaled) Distance(t testing.TB, config decoder.Config) float64 {
	t.Helper()
	tested, tokens := s.load(t, config)
	reference, _ := s.load(t, decoder.Config{Accelerator: Reference{}, Int8Cache: config.Int8Cache})
	feed := decoder.Feed{Tokens: tokens, Logits: 1}
	return Distance(Step(t, tested, feed)[0].Logits, Step(t, reference, feed)[0].Logits)
}

// CheckCacheOverflow expects a refusal of keys or values that an fp16 cache cannot hold, and a remedy that works.
func CheckCacheOverflow(t testing.TB, config decoder.Config) {
	t.Helper()
	for _, scaled := range []Scaled{{"attn_v": 1e6}, {"attn_k_norm": 1e6, "attn_q_norm": 1e-6}} {
		m, tokens := scaled.load(t, config)
		for _, feed := range []decoder.Feed{{Tokens: tokens}, {Tokens: tokens[:1]}, {Tokens: tokens[:1], Logits: 1}} {
			_, err := m.Step([]decoder.Feed{feed})
			if err == nil || !strings.Contains(err.Error(), "use the int8 cache") || m.Length(0) != 0 {
				t.Errorf("%v, %d tokens: got %v, and a length of %d", scaled, len(feed.Tokens), err, m.Length(0))
			}
		}
		remedied := config
		remedied.Int8Cache = true
		if distance := scaled.Distance(t, remedied); !(distance < 1e-2) {
			t.Errorf("%v: with the int8 cache the logits are off by %.2g", scaled, distance)
		}
	}
}
