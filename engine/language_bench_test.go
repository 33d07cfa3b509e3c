package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"edged/engine/internal/decoder/decodertest"
	"edged/internal/testenv"
)

// writeModel stores a model of random weights in a folder, unless it is there already.
func writeModel(t testing.TB, folder, name string, spec decodertest.Spec) string {
	t.Helper()
	path := filepath.Join(folder, name+".gguf")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	f, err := os.Create(path)
	if err == nil {
		err = cmp.Or(spec.File().Write(f), f.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// BenchmarkLanguage gives the median tokens a second of llama-bench's tests, with each token picked and fed back.
// With EDGED_BENCH_MODELS set it leaves its models in that folder, for the peer.
func BenchmarkLanguage(b *testing.B) {
	const runs, warmUp = 5, 1500 * time.Millisecond
	folder := cmp.Or(os.Getenv("EDGED_BENCH_MODELS"), b.TempDir())
	for name, spec := range decodertest.Shapes {
		for _, backend := range []string{"vulkan", "cpu"} {
			b.Run(name+"/"+backend, func(b *testing.B) {
				path, start := writeModel(b, folder, name, spec), time.Now()
				m, err := OpenLanguage(path, LanguageOptions{Options: Options{Backend: backend}, Context: 4608, Slots: 4})
				if err != nil {
					testenv.Missing(b, "%v", err)
				}
				defer m.Close()
				b.Logf("opened on %s in %v", m.Device(), time.Since(start))
				for _, test := range []struct {
					name                        string
					slots, depth, tokens, steps int
				}{{"prefill512", 1, 0, 512, 1}, {"decode128", 1, 0, 1, 128}, {"decode128at4096", 1, 4096, 1, 128}, {"batch4", 4, 0, 1, 128}} {
					b.Run(test.name, func(b *testing.B) {
						if m.Truncate(0, 0); test.depth > 0 {
							mustStep(b, m, Feed{Tokens: spec.Tokens(test.depth)})
						}
						var rates []float64
						// The first run compiles, and a GPU takes a second to raise its clocks.
						for began := time.Now(); len(rates) <= runs || time.Since(began) < warmUp; {
							feeds := make([]Feed, test.slots)
							for slot := range feeds {
								m.Truncate(slot, test.depth)
								feeds[slot] = Feed{Slot: slot, Tokens: spec.Tokens(test.tokens)}
							}
							start := time.Now()
							for range test.steps {
								for slot, next := range mustStep(b, m, feeds...) {
									feeds[slot].Tokens[0] = next.Token
								}
							}
							rates = append(rates, float64(test.slots*test.tokens*test.steps)/time.Since(start).Seconds())
						}
						b.ReportMetric(slices.Sorted(slices.Values(rates[len(rates)-runs:]))[runs/2], "tokens/s")
						b.ReportMetric(0, "ns/op")
					})
				}
			})
		}
	}
}

func mustStep(t testing.TB, m *LanguageModel, feeds ...Feed) []Prediction {
	t.Helper()
	predictions, err := m.Step(feeds)
	if err != nil {
		t.Fatal(err)
	}
	return predictions
}
