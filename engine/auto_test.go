package engine

import (
	"path/filepath"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/internal/testenv"
)

func TestASoftwareDriverIsNeitherTimedNorChosen(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EDGED_CACHE_DIR", dir)
	if name, _ := VulkanDevice(); !strings.Contains(name, "llvmpipe") {
		testenv.Missing(t, "this needs lavapipe, and the Vulkan device is %s", name)
	}
	options := Options{Timing: &Timing{PreferGPU: true, Begins: func() { t.Error("it was timed") }}}
	graph, err := Open(enginetest.Stack(1, 2).File(t), options)
	if err != nil {
		t.Fatal(err)
	}
	defer graph.Close()
	language, err := OpenLanguage(filepath.Join("internal", "decoder", "testdata", "llama.gguf"), LanguageOptions{Options: options})
	if err != nil {
		t.Fatal(err)
	}
	defer language.Close()
	if graph.Backend() != "cpu" || language.Backend() != "cpu" || !strings.Contains(graph.Choice(), "software") || language.Choice() != graph.Choice() || HasGPU() {
		t.Errorf("chose %s (%s) and %s (%s)", graph.Backend(), graph.Choice(), language.Backend(), language.Choice())
	}
}
