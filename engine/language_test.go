package engine

import (
	"strings"
	"testing"

	"edged/internal/testenv"
)

// What llama.cpp makes of "Once upon a time" in 64 tokens at a temperature of zero.
const storyByLlamaCpp = ", there was a little girl named Lily. She loved to play outside in the park. One day, she saw a big, red ball. " +
	"She wanted to play with it, but it was too high.\nLily's mom said"

func TestGreedyTextIsLlamaCpps(t *testing.T) {
	path := testenv.Shared(t, "models/stories260K.gguf")
	metadata, err := ReadMetadata(path)
	if err != nil {
		t.Fatal(err)
	}
	pieces := metadata["tokenizer.ggml.tokens"].([]string)
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) {
			if _, err := VulkanDevice(); err != nil && backend == "vulkan" {
				testenv.Missing(t, "%v", err)
			}
			m, err := OpenLanguage(path, LanguageOptions{Options: Options{Backend: backend, Precision: "fp32"}})
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			text, tokens := "", []int32{1, 403, 407, 261, 378}
			for range 64 {
				next, err := m.Step([]Feed{{Tokens: tokens}})
				if err != nil {
					t.Fatal(err)
				}
				text, tokens = text+pieces[next[0].Token], []int32{next[0].Token}
			}
			if text = strings.NewReplacer("▁", " ", "<0x0A>", "\n").Replace(text); text != storyByLlamaCpp || m.Backend() != backend {
				t.Errorf("%s wrote %q", m.Backend(), text)
			}
		})
	}
}
