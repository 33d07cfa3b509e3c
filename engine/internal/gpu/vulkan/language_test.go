package vulkan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
	"edged/internal/testenv"
)

func languageConfig(a Accelerator) decoder.Config {
	return decoder.Config{Accelerator: a, Wide: a.Matrix != nil}
}

// A key or value that rounds the other way in the cache moves the logits by more than the arithmetic does.
func languageTolerance(a Accelerator, c decodertest.Case) float64 {
	if a.Matrix != nil {
		return 1e-2
	} else if c.Int8Cache {
		return 2e-3
	}
	return 2e-4
}

func compareLanguageModels(t *testing.T, onPi, onMatrices []string) {
	compare := func(t *testing.T, a Accelerator, names []string) {
		a.MaxBufferBytes = 400 << 10 // less than one case's vocabulary takes
		for _, name := range names {
			c := decodertest.Cases[name]
			t.Logf("%s is off by %.2g", name, c.Compare(t, languageConfig(a), languageTolerance(a, c)))
			if a.Matrix != nil {
				config := languageConfig(a)
				config.Accelerator = compactAttention{a}
				c.Compare(t, config, languageTolerance(a, c))
			}
		}
	}
	t.Run("pi", func(t *testing.T) {
		d, _ := openValidated(t, "pi")
		compare(t, d.accelerator(false), onPi)
	})
	t.Run("full", func(t *testing.T) { onMatrixDevice(t, func(d *Device) { compare(t, d.accelerator(true), onMatrices) }) })
}

// A software driver takes seconds to compile each case, so the rest are left to TestSoakLanguageModels.
func TestLanguageModels(t *testing.T) {
	compareLanguageModels(t, []string{"llama", "qwen3"}, []string{"gemma3"})
}

// compactAttention takes the form of attend_matrix that Intel's GPUs get, where it is on offer.
type compactAttention struct{ Accelerator }

func (a compactAttention) Compile(g *graph.Graph) (plan.Program, error) {
	p := dispatch.Build(g, a.Target)
	for _, s := range p.Steps {
		if i := slices.IndexFunc(s.Alternatives, func(k dispatch.Kernel) bool { return strings.HasSuffix(k.Form, "compact") }); i >= 0 {
			s.Kernel = s.Alternatives[i]
		}
	}
	return a.Device.loadAsIs(p)
}

// onlyLookupsOnCPU keeps a test of shaders from passing on the CPU.
type onlyLookupsOnCPU struct {
	Accelerator
	t *testing.T
}

func (a onlyLookupsOnCPU) Refuses(n *graph.Node) string {
	reason := a.Accelerator.Refuses(n)
	if _, isLookup := n.Kernel.(ops.Embed); reason != "" && !isLookup {
		a.t.Errorf("%v runs on the CPU: %s", n, reason)
	}
	return reason
}

func TestUnfusedDecodersAndPatches(t *testing.T) {
	compare := func(t *testing.T, a Accelerator, architecture string, edits ...func(*graph.Graph)) {
		config := languageConfig(a)
		config.Accelerator = onlyLookupsOnCPU{a, t}
		for _, config.Edit = range edits {
			decodertest.ComparePatches(t, architecture, config, max(languageTolerance(a, decodertest.Case{}), 2e-3))
		}
	}
	t.Run("pi", func(t *testing.T) {
		d, _ := openValidated(t, "pi")
		compare(t, d.accelerator(false), "llama", nil, decodertest.Disguise(1, 0))
	})
	t.Run("full", func(t *testing.T) {
		onMatrixDevice(t, func(d *Device) { compare(t, d.accelerator(true), "gemma3", decodertest.Disguise(0.3, 1)) })
	})
}

// nthForm gives every step its nth kernel, if it has so many.
type nthForm struct {
	Accelerator
	n int
}

func (a nthForm) Compile(g *graph.Graph) (plan.Program, error) {
	p := dispatch.Build(g, a.Target)
	for _, s := range p.Steps {
		if a.n > 0 && a.n <= len(s.Alternatives) {
			s.Kernel = s.Alternatives[a.n-1]
		}
	}
	return a.Device.loadAsIs(p)
}

// BenchmarkLanguageKernels checks a real GPU's answers, and then prints what each form of each kernel takes, the default first.
func BenchmarkLanguageKernels(b *testing.B) {
	const forms = 4
	d, err := Open(nil)
	if err != nil {
		testenv.Missing(b, "%v", err)
	}
	b.Cleanup(d.Close)
	a := d.accelerator(true)
	for name, c := range decodertest.Cases {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(c.Compare(b, languageConfig(a), languageTolerance(a, c)), "error")
		})
	}
	for name, spec := range decodertest.Shapes {
		b.Run(name, func(b *testing.B) {
			file, lines := spec.File(), map[string]string{}
			for n := range forms {
				own := *file // the models stay open and share their matrices, which are thus uploaded once
				m, err := decoder.Load(&own, decoder.Config{Accelerator: nthForm{a, n}, Wide: a.Matrix != nil, Context: 4608})
				if err != nil {
					b.Fatal(err)
				}
				b.Cleanup(m.Close)
				for _, work := range []struct {
					name          string
					depth, tokens int
				}{{"decode", 64, 1}, {"prefill", 0, 512}, {"deep", 4096, 1}} {
					if m.Truncate(0, 0); work.depth > 0 {
						decodertest.Step(b, m, decoder.Feed{Tokens: spec.Tokens(work.depth)})
					}
					decodertest.Step(b, m, decoder.Feed{Tokens: spec.Tokens(work.tokens)})
					for kind, took := range profileByKind(b, m.Programs()[0].(*Program)) {
						if work.name != "deep" || strings.HasPrefix(kind[0], "attn ") {
							lines[work.name+" "+kind[0]] += fmt.Sprintf(" | %s %.1f", kind[1], took)
						}
					}
				}
			}
			for _, kind := range slices.Sorted(maps.Keys(lines)) {
				fmt.Println(name, kind, "µs", lines[kind])
			}
		})
	}
}

// profileByKind gives the mean microseconds of the steps that have one role, size and form.
func profileByKind(b *testing.B, p *Program) map[[2]string]float64 {
	timings, err := p.Profile()
	if err != nil {
		b.Fatal(err)
	}
	means, counts := map[[2]string]float64{}, map[[2]string]float64{}
	for _, t := range timings {
		kind := [2]string{fmt.Sprintf("%s %s %.2f MB", t.Label[strings.LastIndex(t.Label, ".")+1:], t.Shader, t.Bytes/1e6), t.Form}
		counts[kind]++
		means[kind] += (t.Took.Seconds()*1e6 - means[kind]) / counts[kind]
	}
	return means
}
