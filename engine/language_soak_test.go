//go:build soak

package engine

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edged/engine/internal/decoder/decodertest"
	"edged/internal/testenv"
)

// llamaCpp runs one of the programs that bench/llm.sh installs.
func llamaCpp(t *testing.T, program string, args ...string) string {
	out, err := exec.Command(testenv.Tool(t, "llama/bin/"+program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// Like llama-perplexity, this scores the second half of each window.
func TestSoakPerplexityIsLlamaCpps(t *testing.T) {
	const window, windows = 512, 4
	text := filepath.Join(testenv.Root(), "LICENSE")
	for _, format := range []string{"q8_0", "q4_k_m"} {
		path := testenv.Tool(t, "language/smol-"+format+".gguf")
		var tokens []int32
		ids := regexp.MustCompile(`(?m)^\[\d.*\]$`).FindString(llamaCpp(t, "llama-tokenize", "-m", path, "-f", text, "--ids", "--log-disable"))
		if err := json.Unmarshal([]byte(ids), &tokens); err != nil {
			t.Fatal(err)
		}
		_, estimate, _ := strings.Cut(llamaCpp(t, "llama-perplexity", "-m", path, "-f", text, "-c", fmt.Sprint(window), "-b", fmt.Sprint(window),
			"--chunks", fmt.Sprint(windows), "-t", "1", "-ngl", "0"), "Final estimate: PPL = ")
		var want, surprise float64
		if _, err := fmt.Sscan(estimate, &want); err != nil {
			t.Fatal(err)
		}
		m, err := OpenLanguage(path, LanguageOptions{Context: window})
		if err != nil {
			t.Fatal(err)
		}
		for part := range slices.Chunk(tokens[:window*windows], window) {
			m.Truncate(0, 0)
			logits := mustStep(t, m, Feed{Tokens: part, Logits: window / 2})[0].Logits
			for i, next := range part[window/2+1:] {
				row, total := logits[i*m.Vocabulary():][:m.Vocabulary()], 0.0
				for _, logit := range row {
					total += math.Exp(float64(logit - row[next]))
				}
				surprise += math.Log(total)
			}
		}
		got := math.Exp(surprise / (windows * (window/2 - 1)))
		if t.Logf("%s on %s: %.4f, and llama.cpp %.4f", format, m.Backend(), got, want); !(math.Abs(got/want-1) <= 0.01) {
			t.Errorf("%s is more than 1%% off", format)
		}
		m.Close()
	}
}

// Each back end runs in a process of its own, whose peak includes a software driver's memory. At this size the vocabulary is beyond one of a Pi's buffers.
func TestSoakLanguageMemory(t *testing.T) {
	const name, context = "Llama-3.2-1B", 2048
	spec := decodertest.Shapes[name]
	if backend := os.Getenv("EDGED_TEST_BACKEND"); backend != "" {
		m, err := OpenLanguage(os.Getenv("EDGED_TEST_MODEL"), LanguageOptions{Options: Options{Backend: backend}, Context: context})
		if err != nil {
			t.Fatal(err)
		}
		mustStep(t, m, Feed{Tokens: spec.Tokens(2)})
		logits, _ := json.Marshal(mustStep(t, m, Feed{Tokens: []int32{5}, Logits: 1})[0].Logits)
		status, _ := os.ReadFile("/proc/self/status")
		fmt.Printf("%s%s\n", status, logits)
		return
	}
	path, logits := writeModel(t, t.TempDir(), name, spec), map[string][]float32{}
	info, _ := os.Stat(path)
	// The cache is counted only where it is all resident, since the CPU's is not until it is written.
	for backend, cache := range map[string]int{"cpu": 0, "vulkan": context * spec.Layers * spec.CacheHeads * spec.HeadWidth * 4} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "EDGED_TEST_BACKEND="+backend, "EDGED_TEST_MODEL="+path, "EDGED_VULKAN_LIMITS=pi")
		out, err := child.Output()
		found := regexp.MustCompile(`(?s)VmHWM:\s*(\d+).*\n(\[.*\])\n`).FindSubmatch(out)
		var own []float32
		if err != nil || found == nil || json.Unmarshal(found[2], &own) != nil {
			t.Fatalf("%v\n%.2000s", err, out)
		}
		peak, _ := strconv.Atoi(string(found[1]))
		limit := (int(info.Size())+cache)*115/100>>20 + 100
		if t.Logf("%s peaks at %d MiB for a file of %d; the limit is %d", backend, peak>>10, info.Size()>>20, limit); peak>>10 > limit {
			t.Errorf("%s takes too much", backend)
		}
		logits[backend] = own
	}
	distance := decodertest.Distance(logits["vulkan"], logits["cpu"])
	if t.Logf("the back ends differ by %.2g", distance); !(distance < 0.05) { // the CPU rounds activations to int8
		t.Fail()
	}
}
