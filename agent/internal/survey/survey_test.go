package survey

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol/boardreport"
)

// reread passes a report through its JSON, which must be one that the reader takes.
func reread(t *testing.T, r *boardreport.Report) *boardreport.Report {
	t.Helper()
	var written bytes.Buffer
	if err := r.Write(&written); err != nil {
		t.Fatal(err)
	}
	r, err := boardreport.Parse(written.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func markdown(t *testing.T, r *boardreport.Report) string {
	t.Helper()
	var text strings.Builder
	if err := r.WriteMarkdown(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantText(t *testing.T, r *boardreport.Report, phrases ...string) {
	t.Helper()
	text := markdown(t, r)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func timed(r *boardreport.Report, backend string) (count int) {
	for _, spec := range models() {
		if _, found := r.Timed(backend, spec.Kind, spec.Format); found {
			count++
		}
	}
	return count
}

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

func TestAHealthyBoardIsMeasuredWhole(t *testing.T) {
	b := pi5()
	b.metered = true
	r := b.report(t, Options{}, 0)
	if timed(r, "cpu") != 13 || timed(r, "vulkan") != 13 || len(r.Runs) != 29 || r.Runs[2].Precision != "fp16" || len(r.Choices) != 13 || r.Failures() != 0 || r.SmallModels {
		t.Error(markdown(t, r))
	}
	for _, run := range r.Runs {
		seconds := map[string]float64{"cpu": cpuAnswer, "vulkan": gpuAnswer}[run.Backend]
		if !near(run.Seconds, seconds, 0.01) || !near(run.CompileSeconds, 0.5, 0.01) {
			t.Errorf("%+v", run)
		}
		if !near(run.Joules, 8*seconds, 0.01) || run.Prompt != nil && !near(run.Prompt.Seconds, seconds/32, 0.01) {
			t.Errorf("%+v", run)
		}
	}
	if h := r.Heat; h.Backend != "vulkan" || !near(h.LastRate, 1/gpuAnswer, 0.01) || !near(h.IdleWatts, 3, 0.01) || !near(h.LoadWatts, 8, 0.01) {
		t.Errorf("the heat run is on %s, at %g a second, and takes %g and %g W", h.Backend, h.LastRate, h.IdleWatts, h.LoadWatts)
	}
}

func TestADriversFaultIsAFindingAndCostsTheCPUNothing(t *testing.T) {
	const forever = 1e6
	onGPU := func(wanted step, act func(*simulatedProbe, *reply) float64) func(*simulatedProbe, request, *reply) float64 {
		return func(p *simulatedProbe, r request, result *reply) float64 {
			if r.Step == wanted && (p.backend == "vulkan" || r.Step == describeGPU) {
				return act(p, result)
			}
			return 0
		}
	}
	crash := func(p *simulatedProbe, _ *reply) float64 {
		p.crashed = true
		return 0
	}
	hang := func(*simulatedProbe, *reply) float64 { return forever }
	deviate := func(by float64) func(*simulatedProbe, *reply) float64 {
		return func(_ *simulatedProbe, result *reply) float64 {
			result.Deviation = by
			return 0
		}
	}
	for want, behave := range map[string]func(*simulatedProbe, request, *reply) float64{
		"does not start: its process died while starting the driver (signal: segm": onGPU(describeGPU, crash),
		"does not start: it was stopped after":                                     onGPU(describeGPU, hang),
		"failed: its process died while answering":                                 onGPU(answer, crash),
		"s, while loading the model":                                               onGPU(open, hang),
		"s, while answering":                                                       onGPU(answer, hang),
		"its answer is out by 0.5":                                                 onGPU(check, deviate(0.5)),
		"is not a number":                                                          onGPU(check, deviate(math.Inf(1))),
		// This one is right at first.
		"its answer is out by 0.7": func(p *simulatedProbe, r request, result *reply) float64 {
			if r.Step == answer && p.backend == "vulkan" {
				p.drift = 0.7
			}
			result.Deviation += p.drift
			return 0
		},
		"while compiling attend_matrix.": onGPU(open, func(p *simulatedProbe, _ *reply) float64 {
			p.results <- reply{Compile: &compileNews{Shader: "attend_matrix"}}
			return 107
		}),
		"failed: the device was lost": onGPU(open, func(_ *simulatedProbe, result *reply) float64 {
			result.Error = "the device was lost"
			return 0
		}),
	} {
		b := pi5()
		b.behave = behave
		r := b.report(t, Options{}, 0)
		wantText(t, r, want)
		if r.Failures() == 0 || timed(r, "vulkan") != 0 || timed(r, "cpu") != 13 || r.Heat.Model == nil || r.Heat.Backend != "cpu" {
			t.Errorf("%s:\n%s", want, markdown(t, r))
		}
	}
}

func TestABoardWithoutAGPUHasNoFailure(t *testing.T) {
	b := pi5()
	b.noGPU = true
	r := b.report(t, Options{}, 0)
	wantText(t, r, "13 of 13 runs gave the right answer. Failures: 0.", "Only the CPU was measured: no Vulkan loader.")
}

func TestASlowBoardEndsInTimeWithSmallModels(t *testing.T) {
	b := pi5()
	b.behave = func(_ *simulatedProbe, r request, result *reply) float64 {
		result.ReferenceRate = 1e7
		if r.Step == generate && !r.Spec.Small {
			t.Error("a full model was asked for")
		}
		return map[step]float64{generate: 10, open: 8}[r.Step]
	}
	r := b.report(t, Options{}, 0)
	wantText(t, r, "A longer --duration would finish them", "Failures: 0.")
	if timed(r, "cpu") < 3 || timed(r, "vulkan") < 2 {
		t.Error(markdown(t, r))
	}
}

func TestAnInterruptionLeavesAReportAtAnyMoment(t *testing.T) {
	for _, after := range []time.Duration{1, 5 * time.Second, 25 * time.Second, 100 * time.Second, 200 * time.Second} {
		r := pi5().report(t, Options{}, after)
		wantText(t, r, "was interrupted after", "Failures: 0.", "cpu-thermal reads")
		if got := timed(r, "cpu"); !r.Interrupted || after > time.Minute && got == 0 {
			t.Errorf("after %s, %d runs were kept", after, got)
		}
	}
}

func TestABrokenClaimIsAWarning(t *testing.T) {
	b := pi5()
	b.limitC = 200
	told := false
	b.behave = func(p *simulatedProbe, r request, result *reply) float64 {
		switch {
		case r.Step == finish && r.Backend == "vulkan":
			*result = reply{PeakBytes: 100 << 20, FitBytes: 85 << 20}
		case r.Backend == "auto":
			result.Backend.Name = "cpu"
		case r.Step == open && r.Backend == "vulkan":
			return 8
		case r.Step == prompt && p.backend == "vulkan" && !told:
			told = true
			p.results <- reply{Compile: &compileNews{Shader: "project_vector", Finished: true, Seconds: 7}}
		}
		return 0
	}
	wantText(t, b.report(t, Options{}, 0), "took 7 s to compile one pipeline, project_vector", "auto takes the slower back end for dense in fp32 (vulkan is 2.5 times as fast)",
		"it says 85 MiB, where dense in fp32 took 100 MiB on vulkan", "| 100 MiB | -15% |")
}
