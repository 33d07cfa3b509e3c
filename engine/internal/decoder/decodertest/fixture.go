package decodertest

import (
	"path/filepath"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/format/gguf"
	"edged/internal/testenv"
)

// MatchTransformers runs a seeded model that bench/llm_fixtures.py wrote, with a text and transformers' logits for it.
func MatchTransformers(t testing.TB, architecture string, config decoder.Config) {
	t.Helper()
	const tolerance = 2e-3 // the cache is fp16, and transformers' is not
	var m *decoder.Model
	var tokens []int32
	var logits []float32
	file, err := gguf.Open(filepath.Join(testenv.Root(), "engine/internal/decoder/testdata", architecture+".gguf"))
	if err == nil {
		m, err = decoder.Load(file, config)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	for _, token := range file.Metadata["test.tokens"].([]int64) {
		tokens = append(tokens, int32(token))
	}
	for _, logit := range file.Metadata["test.logits"].([]float64) {
		logits = append(logits, float32(logit))
	}
	distance := Distance(Step(t, m, decoder.Feed{Tokens: tokens, Logits: len(tokens)})[0].Logits, logits)
	if t.Logf("%s is off by %.2g", architecture, distance); !(distance < tolerance) {
		t.Errorf("%s does not match transformers", architecture)
	}
}
