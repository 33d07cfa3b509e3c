package compress

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/engine"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/quant"
)

func TestRequantizing(t *testing.T) {
	spec := decodertest.Spec{Architecture: "llama", Layers: 1, Width: 256, Hidden: 96, Vocabulary: 64, Heads: 4, CacheHeads: 2, HeadWidth: 64, Formats: []quant.Format{quant.F16}}
	save := func(write func(io.Writer) error) string {
		var file bytes.Buffer
		path := filepath.Join(t.TempDir(), "model.gguf")
		must(0, write(&file))(t)
		must(0, os.WriteFile(path, file.Bytes(), 0o600))(t)
		return path
	}
	logits := func(path string) []float32 {
		m := must(engine.OpenLanguage(path, engine.LanguageOptions{Options: engine.Options{Backend: "cpu"}, Context: 16}))(t)
		t.Cleanup(m.Close)
		return must(m.Step([]engine.Feed{{Tokens: []int32{1, 5, 9}, Logits: 3}}))(t)[0].Logits
	}
	original := save(spec.File().Write)
	for format, want := range map[string]struct {
		words, query, down quant.Format // the last has rows of 96
		distance           float64
	}{"Q8_0": {quant.Q8_0, quant.Q8_0, quant.Q8_0, 0.03}, "Q4_K": {quant.Q6_K, quant.Q4_K, quant.Q5_0, 0.2}, "Q4_0": {quant.Q6_K, quant.Q4_0, quant.Q4_0, 0.25}} {
		path := save(func(to io.Writer) error { return Requantize(t.Context(), to, original, format) })
		file := must(gguf.Open(path))(t)
		for name, f := range map[string]quant.Format{"token_embd": want.words, "blk.0.attn_q": want.query, "blk.0.ffn_down": want.down, "output_norm": quant.F32} {
			if got := file.Tensors[name+".weight"].Format; got != f {
				t.Errorf("%s has %s in %v, want %v", format, name, got, f)
			}
		}
		file.Close()
		if d := decodertest.Distance(logits(path), logits(original)); !(d < want.distance) {
			t.Errorf("%s is off by %g", format, d)
		}
		if err := Requantize(t.Context(), io.Discard, path, "Q8_0"); err == nil || !strings.Contains(err.Error(), "none of its matrices smaller") {
			t.Errorf("from %s to Q8_0: %v", format, err)
		}
	}
}
