package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"edged/engine/synthetic"
	"edged/internal/protocol/boardreport"
	"edged/internal/stats"
)

// generation is the reply of the probe that generated a model, or its error.
type generation struct {
	reply
	err error
}

func (s *survey) measureOnCPU(ctx context.Context, spec synthetic.Spec) {
	s.attempt(ctx, spec, boardreport.Run{Backend: boardreport.CPU}, "")
}

func (s *survey) measureOnGPU(ctx context.Context, spec synthetic.Spec) {
	if s.gpu().Unavailable != "" {
		return
	}
	run := s.attempt(ctx, spec, boardreport.Run{Backend: boardreport.Vulkan}, s.options.Precision)
	// A software driver is slow to ask about, and the answer is the same for every model.
	isKnown := s.gpu().Software && len(s.report.Choices) > 0
	if !isKnown && (run.Outcome == boardreport.Right || run.Outcome == boardreport.Wrong) {
		s.askAuto(ctx, spec)
	}
}

// measureOtherPrecision tries the shaders that a setting, or an input beyond the range of fp16, would bring into use.
func (s *survey) measureOtherPrecision(ctx context.Context, spec synthetic.Spec) {
	i := slices.IndexFunc(s.report.Runs, func(run boardreport.Run) bool {
		return run.Backend == boardreport.Vulkan && run.Kind == spec.Kind && run.Format == spec.Format && run.Precision != ""
	})
	if i < 0 || spec.Format != boardreport.FP32 {
		return
	}
	other := map[string]string{"fp32": "fp16", "fp16": "fp32"}[s.report.Runs[i].Precision]
	s.attempt(ctx, spec, boardreport.Run{Backend: boardreport.Vulkan, Forced: true}, other)
}

// attempt adds a run to the report, whatever becomes of it.
func (s *survey) attempt(ctx context.Context, spec synthetic.Spec, run boardreport.Run, precision string) boardreport.Run {
	s.progress(ctx, "%s in %s, on %s", spec.Kind, spec.Format, run.Backend)
	generated, err := s.generate(ctx, spec)
	run.Kind = spec.Kind
	run.Format = spec.Format
	run.WeightBytes = generated.FileBytes
	run.MultiplyAdds = generated.MultiplyAdds
	if spec.Kind == boardreport.Language {
		run.Prompt = &boardreport.Work{MultiplyAdds: generated.PromptMultiplyAdds}
	}
	if err == nil {
		err = s.measure(ctx, &run, spec, precision)
	}
	// A wrong answer is the graver news, and a right one stands if only its timing was called off.
	if err != nil && run.Outcome != boardreport.Wrong {
		run.Detail = explain(err)
		if outcome := outcomeOf(err); outcome != boardreport.Skipped || run.Outcome == "" {
			run.Outcome = outcome
		}
	}
	s.report.Runs = append(s.report.Runs, run)
	return run
}

// generate makes a model's file, unless that has been tried to the end before.
func (s *survey) generate(ctx context.Context, spec synthetic.Spec) (reply, error) {
	g, tried := s.generated[spec]
	if tried && (g.err == nil || outcomeOf(g.err) != boardreport.Skipped) {
		return g.reply, g.err
	}
	w, err := s.probe(ctx)
	if err != nil {
		return reply{}, err
	}
	defer w.close()
	sized := synthetic.Spec{Kind: spec.Kind, Format: spec.Format, Small: s.small}
	g.reply, g.err = w.ask(ctx, request{Step: generate, Spec: sized, Path: s.modelPath(spec)})
	s.generated[spec] = g
	return g.reply, g.err
}

// measure fills in as much of run as it can before any error.
func (s *survey) measure(ctx context.Context, run *boardreport.Run, spec synthetic.Spec, precision string) error {
	if err := os.RemoveAll(s.cachePath()); err != nil {
		return err
	}
	w, err := s.probe(ctx)
	if err != nil {
		return err
	}
	defer w.close()
	defer func() { noteCompiles(run, w.compiles) }()
	// Starting the process and its driver is no part of a compile.
	start := map[string]step{boardreport.CPU: describeCPU, boardreport.Vulkan: describeGPU}[run.Backend]
	if _, err := w.ask(ctx, request{Step: start}); err != nil {
		return err
	}
	opened, err := w.ask(ctx, request{Step: open, Path: s.modelPath(spec), Backend: run.Backend, Precision: precision})
	if err != nil {
		return err
	}
	first, err := w.ask(ctx, request{Step: check})
	if err != nil {
		return err
	}
	run.CompileSeconds = opened.Seconds + first.Seconds
	judge(run, spec, first)
	if run.Outcome == boardreport.Wrong {
		return nil
	}
	if run.Backend == boardreport.Vulkan && !s.gpu().Software && !s.gpuPulsed {
		if err := w.measurePulses(ctx, run.Backend, s.longestPulse); err != nil {
			return err
		}
		s.gpuPulsed = true
	}
	if err := s.timeAll(ctx, w, run); err != nil {
		return err
	}
	// A fault may show only once the GPU is busy and its memory is reused.
	last, err := w.ask(ctx, request{Step: check})
	if err != nil {
		return err
	}
	run.CompileSeconds = opened.Seconds + max(first.Seconds-last.Seconds, 0)
	judge(run, spec, last)
	closed, err := w.ask(ctx, request{Step: finish, Path: s.modelPath(spec), Backend: run.Backend, Precision: precision})
	run.PeakBytes = closed.PeakBytes
	run.FitBytes = closed.FitBytes
	return err
}

func judge(run *boardreport.Run, spec synthetic.Spec, checked reply) {
	const mostError = 1000 // JSON has no infinity
	run.Precision = checked.Precision
	run.HostBytes = checked.HostBytes
	run.GPUBytes = checked.GPUBytes
	run.Tolerance = max(run.Tolerance, spec.Tolerance(run.Backend, checked.Precision))
	run.Error = min(max(run.Error, checked.Deviation), mostError)
	switch {
	case checked.Deviation >= mostError:
		run.Outcome = boardreport.Wrong
		run.Detail = "its answer is nothing like the reference, or is not a number"
	case run.Error > run.Tolerance:
		run.Outcome = boardreport.Wrong
		run.Detail = fmt.Sprintf("its answer is out by %.2g, and rounding explains %.2g", run.Error, run.Tolerance)
	default:
		run.Outcome = boardreport.Right
	}
}

func noteCompiles(run *boardreport.Run, compiles []compileNews) {
	if len(compiles) == 0 {
		return
	}
	slowest := slices.MaxFunc(compiles, func(a, b compileNews) int { return cmp.Compare(a.Seconds, b.Seconds) })
	run.Pipelines = len(compiles)
	run.SlowestPipeline = slowest.Shader
	run.SlowestPipelineSeconds = slowest.Seconds
}

func (s *survey) timeAll(ctx context.Context, w *watched, run *boardreport.Run) error {
	if err := s.time(ctx, w, answer, &run.Work); err != nil || run.Prompt == nil {
		return err
	}
	err := s.time(ctx, w, prompt, run.Prompt)
	run.Prompt.Seconds /= synthetic.PromptTokens
	run.Prompt.Joules /= synthetic.PromptTokens
	return err
}

// time takes the median over slices of a step. Those that a rest broke into count only if there are no others.
func (s *survey) time(ctx context.Context, w *watched, repeated step, work *boardreport.Work) error {
	const leastSlices = 3
	// A power sensor averages over a while, so its first readings are partly of the rest before.
	settle := s.timing / 3
	var watts, whole, broken []float64
	s.onSample = func() {
		if s.reading.Watts != nil && s.work.isOn() && s.now()-s.steadySince >= settle {
			watts = append(watts, *s.reading.Watts)
		}
	}
	defer func() { s.onSample = nil }()
	// Rests count towards the longer limit, or a hot board would spend all its time on one model.
	until := s.now() + leastSlices*s.timing
	for spent := 0.0; spent == 0 || s.now() < until && (spent < s.timing || len(whole) < leastSlices); {
		r, err := w.ask(ctx, request{Step: repeated})
		if err != nil {
			return err
		}
		spent += r.Seconds
		if w.disturbed {
			broken = append(broken, r.Seconds/float64(r.Answers))
		} else {
			whole = append(whole, r.Seconds/float64(r.Answers))
		}
	}
	work.Seconds = cmp.Or(stats.Median(whole), stats.Median(broken))
	work.BestSeconds = stats.Quantile(append(whole, broken...), 0)
	work.Joules = mean(watts) * work.Seconds
	return nil
}

func mean(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}

// askAuto lets the engine choose the back end, as it would in the daemon.
func (s *survey) askAuto(ctx context.Context, spec synthetic.Spec) {
	var r reply
	w, err := s.probe(ctx)
	if err == nil {
		r, err = w.ask(ctx, request{Step: open, Path: s.modelPath(spec), Backend: "auto", Precision: s.options.Precision})
		w.close()
	}
	if err == nil {
		s.report.Choices = append(s.report.Choices, boardreport.Choice{Kind: spec.Kind, Format: spec.Format, Backend: r.Backend.Name, Reason: r.Reason})
	} else if outcomeOf(err) != boardreport.Skipped {
		s.find(boardreport.Failure, "auto chose no back end for %s in %s: %v.", spec.Kind, spec.Format, err)
	}
}

func outcomeOf(err error) string {
	switch {
	case errors.Is(err, errCrashed):
		return boardreport.Crashed
	case errors.Is(err, errHung):
		return boardreport.TimedOut
	case errors.Is(err, errTooHot), errors.Is(err, errSensorLost), errors.Is(err, errOutOfTime), isInterruption(err):
		return boardreport.Skipped
	}
	return boardreport.Failed
}

func isInterruption(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func explain(err error) string {
	if isInterruption(err) {
		return "the report was interrupted"
	}
	return err.Error()
}
