package decoder_test

import (
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/decoder"
)

func TestGemma3FollowsItsFilesWindowPattern(t *testing.T) {
	spec := small
	spec.Architecture = "gemma3"
	logits := func(key string, value any) []float32 {
		file := spec.File()
		file.Metadata["gemma3.attention."+key] = value
		m, err := decoder.Load(file, decoder.Config{Context: 64})
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		return slices.Clone(step(t, m, decoder.Feed{Tokens: spec.Tokens(40), Logits: 1})[0].Logits)
	}
	const pattern = "sliding_window_pattern"
	noWindow := logits("sliding_window", int64(0))
	alternating := logits(pattern, int64(2))
	if !slices.Equal(logits(pattern, int64(1)), noWindow) {
		t.Error("with a period of one, some layer has a window")
	}
	if !slices.Equal(logits(pattern, []bool{true, false}), alternating) {
		t.Error("flags and a period disagree")
	}
	if slices.Equal(alternating, noWindow) || slices.Equal(alternating, logits(pattern, int64(6))) {
		t.Error("a period of two changes nothing")
	}
}

func TestAnUnsupportedWeightFormatNamesOnesThatRun(t *testing.T) {
	const iq4NL = 20
	file := small.File()
	file.Tensors["blk.0.ffn_up.weight"].Format = iq4NL
	_, err := decoder.Load(file, decoder.Config{})
	if err == nil || !strings.Contains(err.Error(), "IQ4_NL") || !strings.Contains(err.Error(), "Q8_0") {
		t.Errorf("got %v", err)
	}
}
