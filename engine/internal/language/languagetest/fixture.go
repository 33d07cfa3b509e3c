package languagetest

import (
	"path/filepath"
	"testing"

	"edged/engine/internal/gguf"
	"edged/engine/internal/language"
	"edged/internal/testenv"
)

// OpenFixture returns a seeded model that bench/llm_fixtures.py wrote, a text, and the logits that transformers gives each token of it.
func OpenFixture(t testing.TB, architecture string, config language.Config) (m *language.Model, tokens []int32, logits []float32) {
	t.Helper()
	file, err := gguf.Open(filepath.Join(testenv.Root(), "engine/internal/language/testdata", architecture+".gguf"))
	if err == nil {
		m, err = language.Load(file, config)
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
	return m, tokens, logits
}
