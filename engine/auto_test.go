package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/internal/testenv"
)

func TestWithOnlyLavapipeAutoChoosesTheCPUAndRemembers(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EDGED_CACHE_DIR", dir)
	first := open(t, enginetest.Stack(1, 2).File(t), "auto")
	if name, _ := VulkanDevice(); !strings.Contains(name, "llvmpipe") {
		testenv.Missing(t, "this needs lavapipe, and the Vulkan device is %s", name)
	}
	if first.Backend() != "cpu" || !strings.HasPrefix(first.Choice(), "it takes") || !strings.Contains(first.Choice(), "ms on the GPU") {
		t.Errorf("it chose %s: %s", first.Backend(), first.Choice())
	}
	if retrained := open(t, enginetest.Stack(2, 2).File(t), "auto"); retrained.Backend() != "cpu" || retrained.Choice() != "as found earlier, "+first.Choice() {
		t.Errorf("with other weights it chose %s: %s", retrained.Backend(), retrained.Choice())
	}
	if other := open(t, enginetest.Stack(1, 3).File(t), "auto"); strings.Contains(other.Choice(), "earlier") {
		t.Errorf("for another model it says: %s", other.Choice())
	}

	files, _ := filepath.Glob(dir + "/auto-*")
	for _, file := range files {
		if err := os.Truncate(file, 90); err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{dir, "/dev/null/unwritable"} {
		t.Setenv("EDGED_CACHE_DIR", dir)
		if m := open(t, enginetest.Stack(1, 2).File(t), "auto"); m.Backend() != "cpu" || !strings.HasPrefix(m.Choice(), "it takes") {
			t.Errorf("with a useless cache in %s it chose %s: %s", dir, m.Backend(), m.Choice())
		}
	}
}

func TestAModelThatCannotTakeGuessesIsTimedOnItsFirstRequest(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	model := enginetest.New(1)
	x := model.Input(1)
	x.Shape = []int{1, -1}
	m := open(t, model.Output(model.Op("Relu", nil, model.Reshape(x, 3, -1))).File(t), "auto")
	if _, err := m.Run([]Tensor{floats([]int{1, 2}, 1, 2)}); !errors.Is(err, ErrInput) || !strings.Contains(m.Choice(), "first request") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
	if _, err := m.Run([]Tensor{floats([]int{1, 3}, 1, 2, 3)}); err != nil || !strings.HasPrefix(m.Choice(), "it takes") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
}
