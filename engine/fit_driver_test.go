package engine

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/quant"
)

func TestFitCountsWhatAPisDriverHoldsForCommands(t *testing.T) {
	wide := decodertest.Spec{Architecture: "llama", Layers: 8, Width: 512, Hidden: 2048, Vocabulary: 512, Heads: 8, CacheHeads: 2, HeadWidth: 64}
	path := writeModel(t, t.TempDir(), "m", wide)
	options := LanguageOptions{Options: Options{Backend: "vulkan", Precision: "fp32"}, Context: 512}
	other := mustFit(t, path, options, "laptop").GPU
	for _, board := range []string{"pi4", "pi5"} {
		gpu := mustFit(t, path, options, board).GPU
		// One submission has up to 8 MiB, and the driver keeps up to 64 MiB of those that have run.
		if more := gpu.Activations - other.Activations; more < 8<<20 || more > 48<<20 || gpu.Overhead != 64<<20 {
			t.Errorf("%s: %+v, and another GPU has %d bytes of activations", board, gpu, other.Activations)
		}
	}
	options.Precision = "auto"
	if old, recent := mustFit(t, path, options, "pi4"), mustFit(t, path, options, "pi5"); old.Precision != "fp32" || recent.Precision != "fp16" {
		t.Errorf("a Pi 4 would use %s, and a Pi 5 %s", old.Precision, recent.Precision)
	}
}

func TestFitCountsTheTimingOfAGPUThatWillLose(t *testing.T) {
	source := enginetest.New(1)
	convolution := source.Output(source.Conv(source.Input(1, 64, 8, 8), 64, 3, nil)).File(t)
	for _, path := range []string{convolution, writeModel(t, t.TempDir(), "m", smallLlama)} {
		auto := mustFit(t, path, LanguageOptions{}, "pi4")
		onGPU := mustFit(t, path, LanguageOptions{Options: Options{Backend: "vulkan"}}, "pi4")
		if least := onGPU.Host.Peak() + onGPU.GPU.Peak(); auto.Backend != "cpu" || auto.Host.Peak() < least {
			t.Errorf("%s takes %d bytes on the GPU, and under auto %+v", filepath.Base(path), least, auto)
		}
	}
}

func TestFitCountsEachDistinctKernelOnce(t *testing.T) {
	const layers = 24
	kernels := func(growth int) int64 {
		source := enginetest.New(1)
		x := source.Input(1, 16, 8, 8)
		for layer := range layers {
			x = source.Conv(x, 16+growth*layer, 1, nil)
		}
		return mustFit(t, source.Output(x).File(t), LanguageOptions{Options: Options{Backend: "vulkan"}}, "orin-nano").Host.Kernels
	}
	if alike, distinct := kernels(0), kernels(8); alike == 0 || distinct < 3*alike {
		t.Errorf("layers that are alike take %d bytes of kernels, and distinct ones %d", alike, distinct)
	}
}

// residentOf returns how much of a mapped file this process has in memory.
func residentOf(t *testing.T, path string) (bytes int) {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	mappings := strings.Split(string(maps), path+"\n")[1:]
	if len(mappings) == 0 {
		t.Fatalf("%s is not mapped", path)
	}
	for _, fields := range mappings {
		kib, _ := strconv.Atoi(regexp.MustCompile(`Rss: *(\d+)`).FindStringSubmatch(fields)[1])
		bytes += kib << 10
	}
	return bytes
}

func TestAPromptBringsNoneOfTheFileBackOnceTheGPUHasTheWeights(t *testing.T) {
	needVulkan(t)
	spec := decodertest.Spec{Architecture: "llama", Layers: 1, Width: 64, Hidden: 128, Vocabulary: 32 << 10, Heads: 4, CacheHeads: 2, HeadWidth: 16,
		Formats: []quant.Format{quant.F16}}
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	path := writeModel(t, folder, "m", spec)
	m, err := OpenLanguage(path, LanguageOptions{Options: Options{Backend: "vulkan"}, Context: 4})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	for _, token := range []int32{100, 16 << 10, 32<<10 - 1} {
		mustStep(t, m, Feed{Tokens: []int32{token}, Logits: 1})
	}
	if resident := residentOf(t, path); resident > 0 {
		t.Errorf("%d bytes of the file are in memory", resident)
	}
}
