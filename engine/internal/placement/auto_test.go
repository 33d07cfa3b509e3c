package placement

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edged/engine/internal/decoder"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

// asHardware has "auto" time lavapipe, and returns the empty folder in which it keeps its verdicts.
func asHardware(t *testing.T) (cacheDir string) {
	t.Helper()
	cacheDir = t.TempDir()
	t.Setenv("EDGED_CACHE_DIR", cacheDir)
	if _, err := VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	before := isSoftware
	isSoftware = func(Placement) bool { return false }
	t.Cleanup(func() { isSoftware = before })
	return cacheDir
}

func openLanguage(t *testing.T, family string, timing Timing) *Decoder {
	t.Helper()
	d, err := OpenDecoder("../decoder/testdata/"+family+".gguf", DecoderOptions{Options: Options{Timing: &timing}, Context: 4})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	if _, err := d.Step([]decoder.Feed{{Tokens: []int32{1}, Logits: 1}}); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAVerdictIsRememberedForTheSameLayers(t *testing.T) {
	dir := asHardware(t)
	first := open(t, enginetest.Stack(1, 2).File(t), "auto")
	if !first.Timed() || !strings.HasPrefix(first.Choice(), "it takes") || !strings.Contains(first.Choice(), "ms on the GPU") {
		t.Errorf("it says: %s", first.Choice())
	}
	retrained := open(t, enginetest.Stack(2, 2).File(t), "auto")
	if retrained.Current().Backend() != first.Current().Backend() || retrained.Choice() != "as found earlier, "+first.Choice() {
		t.Errorf("with other weights it says: %s", retrained.Choice())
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
		if m := open(t, enginetest.Stack(1, 2).File(t), "auto"); !strings.HasPrefix(m.Choice(), "it takes") {
			t.Errorf("with a useless cache in %s it says: %s", dir, m.Choice())
		}
	}
}

func TestAModelThatCannotTakeGuessesIsTimedOnItsFirstRequest(t *testing.T) {
	asHardware(t)
	model := enginetest.New(1)
	x := model.Input(1)
	x.Shape = []int{1, -1}
	m := open(t, model.Output(model.Op("Relu", nil, model.Reshape(x, 3, -1))).File(t), "auto")
	row := func(length int) []tensor.Tensor {
		return []tensor.Tensor{tensor.New(tensor.Float32, tensor.Shape{1, length})}
	}
	if _, err := m.Run(row(2)); !errors.Is(err, graph.ErrInput) || !m.Undecided() || !strings.Contains(m.Choice(), "first request") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
	if _, err := m.Run(row(3)); err != nil || !strings.HasPrefix(m.Choice(), "it takes") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
}

// Lavapipe has fp16 and 32 KiB of shared memory, as a Raspberry Pi 5 has under a recent Mesa, and is as far behind the CPU.
func TestALanguageModelIsTimedWhateverTheGPUsFeatures(t *testing.T) {
	asHardware(t)
	began, alone := 0, 0
	timing := Timing{Limit: time.Hour, Unstored: true, Begins: func() { began++ }, Alone: func(timedRuns func()) {
		alone++
		timedRuns()
	}}
	d := openLanguage(t, "llama", timing)
	if d.Backend() != "cpu" || !d.Timed() || !strings.HasSuffix(d.Choice(), "ms on the GPU") || began != 1 || alone != 4 {
		t.Errorf("it chose %s after %d beginnings and %d spells alone: %s", d.Backend(), began, alone, d.Choice())
	}
	timing.Unstored = false
	d = openLanguage(t, "llama", timing)
	timing.PreferGPU = true
	again := openLanguage(t, "llama", timing)
	if began != 2 || again.Choice() != "as found earlier, "+d.Choice() || again.Backend() != "vulkan" {
		t.Errorf("after %d timings it chose %s: %s", began, again.Backend(), again.Choice())
	}
}

// stickCompiler holds every compile until the test ends, and then waits for the work that was left behind.
func stickCompiler(t *testing.T) (reached *atomic.Bool) {
	t.Helper()
	reached = new(atomic.Bool)
	stuck := make(chan struct{})
	stop := vulkan.ObserveCompiles(func(vulkan.CompileEvent) {
		reached.Store(true)
		<-stuck
	})
	t.Cleanup(func() {
		close(stuck)
		stop()
		for abandoned.Load() > 0 {
			time.Sleep(time.Millisecond)
		}
	})
	return reached
}

func TestTimingKeepsToItsLimitThoughACompileNeverEnds(t *testing.T) {
	asHardware(t)
	model := enginetest.New(1)
	path := model.Output(model.Op("Softmax", nil, model.Op("Conv", graph.Attrs{}, model.Input(1, 7, 9, 11), model.Random(-1, 1, 5, 7, 3, 3)))).File(t)
	for kind, choose := range map[string]func(*testing.T, time.Duration) (backend, choice string){
		"language": func(t *testing.T, limit time.Duration) (string, string) {
			d := openLanguage(t, "gemma3", Timing{Limit: limit, PreferGPU: true})
			return d.Backend(), d.Choice()
		},
		"graph": func(t *testing.T, limit time.Duration) (string, string) {
			m, err := Open(path, Options{Timing: &Timing{Limit: limit, PreferGPU: true}})
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			if _, err := m.Run(model.Feed); err != nil {
				t.Fatal(err)
			}
			return m.Current().Backend(), m.Choice()
		},
	} {
		t.Run(kind, func(t *testing.T) {
			expect := func(limit time.Duration, want string) {
				t.Helper()
				if backend, choice := choose(t, limit); backend != "cpu" || !strings.Contains(choice, want) {
					t.Fatalf("it chose %s: %s; want %q", backend, choice, want)
				}
			}
			reached := stickCompiler(t)
			limit := 50 * time.Millisecond
			for !reached.Load() { // a busy machine may run out of time before the first compile
				if abandoned.Load() == 0 {
					limit *= 2
					expect(limit, "not ready within "+limit.String())
				}
				time.Sleep(time.Millisecond)
			}
			expect(limit, "as found earlier")
			expect(2*limit, "still compiling for another model")
		})
	}
}
