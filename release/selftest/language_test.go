package selftest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task/chat"
)

func checkLanguage(t *testing.T, data []byte, file, backend, cache string) error {
	model, err := chat.Open(file, engine.Options{Backend: backend}, manifest.Chat{Context: leastContext, Slots: 2, Cache: cache})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	return Check(data, Model{Advance: model.Advance})
}

func TestALanguageModelPassesOnEachBackEndAndFailsWithTwoLayersSwapped(t *testing.T) {
	if _, err := engine.VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	file := testenv.Shared(t, "models/stories260K.gguf")
	data, err := Make(file)
	if err != nil {
		t.Fatal(err)
	}
	for backend, cache := range map[string]string{"cpu": manifest.CacheInt8, "vulkan": manifest.CacheFP16} {
		if err := checkLanguage(t, data, file, backend, cache); err != nil {
			t.Errorf("%s: %v", backend, err)
		}
	}

	weights, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, rename := range [][2]string{{"blk.1.", "blk.x."}, {"blk.3.", "blk.1."}, {"blk.x.", "blk.3."}} {
		weights = bytes.ReplaceAll(weights, []byte(rename[0]), []byte(rename[1]))
	}
	swapped := filepath.Join(t.TempDir(), "swapped.gguf")
	if err := os.WriteFile(swapped, weights, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := checkLanguage(t, data, swapped, "cpu", manifest.CacheFP16); !errors.Is(err, ErrWrong) {
		t.Errorf("with two layers swapped: %v", err)
	}
}
