package serving

import (
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"edged/agent/governor"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/testenv"
	"edged/release/fit"
	"edged/release/manifest"
)

// withSpare returns a fixture on the real driver, whose GPU shares the host's memory, and the setting of what memory it can spare.
func withSpare(t *testing.T, backend string) (*fixture, *atomic.Int64) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	if _, err := engine.VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	f, spare := &fixture{t: t}, new(atomic.Int64)
	f.Registry = NewRegistry(worker.InProcess, backend, slog.New(slog.DiscardHandler), func() {})
	f.Memory = func() (uint64, uint64, error) { return governor.Reserve(1<<30) + uint64(spare.Load()), 1 << 30, nil }
	f.MarkStarted()
	t.Cleanup(f.Close)
	return f, spare
}

func needOf(t *testing.T, source Source, backend string, files ...string) int64 {
	var variants []manifest.Variant
	for _, file := range files {
		variants = append(variants, manifest.Variant{Entries: manifest.OneFile(file)})
	}
	need, err := fit.Ladder(source.Dir, variants, nil, engine.Options{Backend: backend})
	if err != nil {
		t.Fatal(err)
	}
	return need
}

func TestALoadOnTheGPUIsAdmittedByWhatItTakesThere(t *testing.T) {
	f, spare := withSpare(t, worker.Vulkan)
	source := f.source("version = '1'", doubles, square)
	lightest := needOf(t, source, worker.Vulkan, "b.onnx")
	if onCPU := needOf(t, source, worker.CPU, "a.onnx", "b.onnx"); onCPU >= lightest-1 {
		t.Fatalf("the ladder takes %d bytes on the CPU, and its lightest variant only %d on the GPU", onCPU, lightest)
	}
	spare.Store(lightest - 1)
	err := f.Activate(t.Context(), source, nil)
	if !errors.Is(err, syscall.ENOMEM) || !errors.Is(err, worker.ErrUnavailable) || !strings.Contains(err.Error(), "the model and the GPU's driver need") {
		t.Fatalf("got %v", err)
	}
	spare.Store(lightest)
	f.activate(source)
	f.expect(f.lease(), three, "1b", 9)
	if m := f.Models()[0]; m.Backend != worker.Vulkan || m.Ladder[0].Loaded {
		t.Errorf("got %+v", m)
	}
}

func TestAutoKeepsTheWholeLadderOnTheCPUWhereTheDriverHasNoRoom(t *testing.T) {
	f, spare := withSpare(t, worker.Auto)
	source := f.source("version = '1'", doubles, square)
	spare.Store(needOf(t, source, worker.Auto, "a.onnx", "b.onnx") - 1)
	f.activate(source)
	f.expect(f.lease(), three, "1a", 6)
	if m := f.Models()[0]; m.Backend != worker.CPU || !strings.Contains(m.Problem, "the model and the GPU's driver need") {
		t.Errorf("got %+v", m)
	}
}
