package engine

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

var smallLlama = decodertest.Spec{Architecture: "llama", Layers: 8, Width: 64, Hidden: 128, Vocabulary: 96, Heads: 4, CacheHeads: 2, HeadWidth: 16, Formats: []quant.Format{quant.F16}}

func needVulkan(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	if _, err := VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
}

func mustFit(t *testing.T, path string, options LanguageOptions, board string) Estimate {
	t.Helper()
	e, err := Fit(path, FitOptions{LanguageOptions: options, Board: board})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func expectHeld(t *testing.T, what string, f Footprint, held int64) {
	t.Helper()
	if estimate := f.Weights + f.Activations + f.Cache; estimate < held*99/100 || estimate > held*110/100 {
		t.Errorf("%s: the estimate is %d bytes, and the model holds %d", what, estimate, held)
	}
}

func TestFitForeseesWhatARealModelHoldsWithoutReadingIt(t *testing.T) {
	testenv.Shared(t, "images") // the models are recorded only where these are
	for _, name := range []string{"resnet18", "resnet18_qdq", "mobilenet_v3"} {
		path := testenv.Tool(t, filepath.Join("models", name, "model.onnx"))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		e := mustFit(t, path, LanguageOptions{Options: Options{Backend: "cpu"}}, "")
		runtime.ReadMemStats(&after)
		if made := int64(after.TotalAlloc - before.TotalAlloc); name == "resnet18" && made > e.Host.Weights/4 {
			t.Errorf("%s: estimating %d bytes of weights took %d", name, e.Host.Weights, made)
		}
		held, _ := open(t, path, "cpu").Memory()
		expectHeld(t, name, e.Host, held)
	}
}

func TestOverflowIsTimedRememberedAndForeseen(t *testing.T) {
	needVulkan(t)
	source := enginetest.New(1)
	x := source.Input(1, 64, 2, 2)
	for range 16 {
		x = source.Conv(x, 64, 1, nil)
	}
	path, input := source.Output(x).File(t), []Tensor{floats(x.Shape, source.Feed[0].Floats()...)}
	want, err := open(t, path, "cpu").Run(input)
	if err != nil {
		t.Fatal(err)
	}
	const weights = 16 * 64 * 64 * 4
	for _, c := range []struct {
		budget             int64
		overflow, says, on string
	}{
		{weights / 2, "auto", "streamed and", "vulkan"}, {weights / 2, "auto", "as found earlier", "vulkan"},
		{weights / 2, "cpu", "run on the CPU", "vulkan"}, {weights / 2, "stream", "are streamed", "vulkan"},
		{weights / 10, "stream", "too small to stream", "vulkan"}, {100, "auto", "100% of the weights run on the CPU", "cpu"},
	} {
		options := Options{Backend: "vulkan", GPUBudget: c.budget, Overflow: c.overflow}
		m, err := Open(path, options)
		if err != nil {
			t.Fatal(err)
		}
		got, err := m.Run(input)
		if err == nil {
			err = enginetest.Compare(tensor.Tensor{Type: tensor.Float32, Shape: x.Shape, Data: got[0].Data},
				tensor.Tensor{Type: tensor.Float32, Shape: x.Shape, Data: want[0].Data}, enginetest.RelativeL2(1e-5))
		}
		_, held := m.Memory()
		if err != nil || held > c.budget || !strings.Contains(m.Overflow(), c.says) || m.Backend() != c.on {
			t.Errorf("%+v: %v, with %d bytes on %s, and %q", c, err, held, m.Backend(), m.Overflow())
		}
		expectHeld(t, c.says, mustFit(t, path, LanguageOptions{Options: options}, "").GPU, held)
		m.Close()
	}
}

func TestALanguageModelOverflowsAsForeseen(t *testing.T) {
	needVulkan(t)
	path := writeModel(t, t.TempDir(), "m", smallLlama)
	options := LanguageOptions{Options: Options{Backend: "vulkan"}, Context: 2}
	options.GPUBudget = mustFit(t, path, options, "").GPU.Weights / 2
	m, err := OpenLanguage(path, options)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	mustStep(t, m, Feed{Tokens: []int32{1}, Logits: 1})
	host, gpu := m.Memory()
	if gpu > options.GPUBudget || host < options.GPUBudget || !strings.Contains(m.Overflow(), "streamed and") {
		t.Errorf("it holds %d bytes and %d on the GPU, of %d: %s", host, gpu, options.GPUBudget, m.Overflow())
	}
	expectHeld(t, m.Overflow(), mustFit(t, path, options, "").GPU, gpu)
}

func TestFitOnBoards(t *testing.T) {
	path := writeModel(t, t.TempDir(), "m", smallLlama)
	const cache = 3 * 1000 * 8 * 2 * 16 * 2 * 2
	options := LanguageOptions{Context: 1000, Slots: 3}
	if e := mustFit(t, path, options, " Raspberry Pi 5"); e.Backend != "cpu" || e.Host.Cache != cache || e.GPU != (Footprint{}) {
		t.Errorf("on a Pi: %+v", e)
	}
	if e := mustFit(t, path, options, "jetson_orin_nano"); e.Precision != "fp16" || !e.Unified || e.GPU.Cache != cache || e.Host.Cache+e.Host.Weights != 0 {
		t.Errorf("on an Orin: %+v", e)
	}
	if _, err := Fit(path, FitOptions{Board: "pi9"}); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "pi4, pi5") {
		t.Errorf("got %v", err)
	}
}
