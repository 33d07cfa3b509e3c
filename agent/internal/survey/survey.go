// Package survey measures a board for 'edged report': its sensors, each back end on generated models, and its heat.
// All the work is done by child processes, the probes, which the survey pauses for heat and kills when their time is up.
package survey

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"edged/agent/internal/redact"
	"edged/engine/synthetic"
	"edged/internal/cli"
	"edged/internal/disk"
	"edged/internal/protocol/boardreport"
	"edged/telemetry"
)

// Options say what to measure.
type Options struct {
	// Duration bounds the whole survey.
	Duration  time.Duration
	SysfsRoot string
	// LimitC, unless zero, replaces the board's own limits.
	LimitC    float64
	Precision string
	// Daemon is nil unless one runs on the board.
	Daemon *Daemon
	// NoVulkan, if set, says why no driver may be loaded.
	NoVulkan string
	// Findings are the caller's own, to be redacted and reported with the rest.
	Findings []boardreport.Finding
	// ProbeArgs make this same binary call Probe.
	ProbeArgs []string
	// Progress gets a line as each part starts.
	Progress func(line string)
}

// Daemon is the limit that a running daemon holds one sensor under, if it has a sensor.
type Daemon struct {
	Sensor string
	LimitC float64
}

// plan divides a survey's time. Its figures are seconds.
type plan struct {
	models []synthetic.Spec
	// small is set for a short survey, and later for a board that is slow or short of memory.
	small bool
	// end is when the last probe must stop, and patience is the most that any one may take.
	end, patience float64
	timing        float64
	longestPulse  float64
	heat          float64
}

// models are in order of worth, in case time runs out. The first is the heat run's load.
func models() (specs []synthetic.Spec) {
	add := func(format string, kinds ...string) {
		for _, kind := range kinds {
			specs = append(specs, synthetic.Spec{Kind: kind, Format: format})
		}
	}
	add(boardreport.FP32, boardreport.Dense)
	add(boardreport.Q4_K, boardreport.Language)
	add(boardreport.FP32, boardreport.Depthwise, boardreport.Encoder)
	add(boardreport.Int8, boardreport.Dense, boardreport.Depthwise, boardreport.Encoder)
	add(boardreport.Q8_0, boardreport.Language)
	add(boardreport.Q4_0, boardreport.Language)
	add(boardreport.FP16, boardreport.Dense, boardreport.Depthwise, boardreport.Encoder, boardreport.Language)
	return specs
}

func planFor(duration time.Duration) plan {
	seconds := duration.Seconds()
	p := plan{
		models:       models(),
		small:        duration < 2*time.Minute,
		end:          seconds - 1,
		patience:     max(seconds/6, 30),
		timing:       min(seconds/250, 5),
		longestPulse: min(seconds/40, longestPulse),
	}
	if !p.small {
		p.heat = 0.4 * seconds
	}
	return p
}

type survey struct {
	*monitor
	plan
	launch launcher
	dir    string
	report *boardreport.Report

	// gpuPulsed reports that the guard has been shown how the GPU heats the board.
	gpuPulsed bool
	// until is when the present part of the survey must end.
	until float64
	// generated has what generating each model gave.
	generated map[synthetic.Spec]generation
}

// Run measures the board. If ctx ends first, it returns what it has, marked as interrupted.
// What goes wrong with the board is a finding, and no error.
func Run(ctx context.Context, options Options) (*boardreport.Report, error) {
	launch := subprocess(options.ProbeArgs, options.Daemon != nil)
	return run(ctx, options, planFor(options.Duration), telemetry.NewBoard(options.SysfsRoot), launch)
}

func run(ctx context.Context, options Options, p plan, board sensors, launch launcher) (*boardreport.Report, error) {
	dir, err := os.MkdirTemp("", "edged-report-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with 250 MiB free", err)
	}
	defer os.RemoveAll(dir)
	s := &survey{monitor: newMonitor(board, options), plan: p, launch: launch, dir: dir, until: p.end, generated: map[synthetic.Spec]generation{}}
	defer s.ticker.Stop()
	s.report = &boardreport.Report{Edged: cli.Version, ModelsRevision: synthetic.Revision, Findings: options.Findings, Choices: []boardreport.Choice{}}

	s.describeBoard(ctx)
	s.startCPU(ctx)
	s.startGPU(ctx)
	s.measureAll(ctx)

	s.report.SmallModels = s.small
	s.report.Interrupted = ctx.Err() != nil
	s.report.Seconds = s.now()
	s.conclude()
	redactAll(s.report, redact.New(redact.ThisOwner()))
	return s.report, nil
}

// measureAll goes in order of worth, so that a slow driver costs only its own results.
func (s *survey) measureAll(ctx context.Context) {
	// allow gives the next part a share of the time that is left.
	allow := func(share float64) { s.until = s.now() + share*(s.end-s.now()) }
	first, others := s.models[0], s.models[1:]
	s.measureOnCPU(ctx, first)
	allow(0.25)
	s.measureOnGPU(ctx, first)
	allow(1)
	s.runHeat(ctx, first)
	if s.gpu().Unavailable == "" {
		allow(0.7)
	}
	for _, spec := range others {
		s.measureOnCPU(ctx, spec)
	}
	allow(1)
	for _, spec := range others {
		s.measureOnGPU(ctx, spec)
	}
	for _, spec := range s.models {
		s.measureOtherPrecision(ctx, spec)
	}
}

func (s *survey) modelPath(spec synthetic.Spec) string {
	return filepath.Join(s.dir, spec.Kind+"-"+spec.Format)
}

// cachePath is where the probes of one model keep what they compile. It is emptied before each run that is timed.
func (s *survey) cachePath() string { return filepath.Join(s.dir, "cache") }

func (s *survey) progress(ctx context.Context, format string, args ...any) {
	if s.options.Progress != nil && ctx.Err() == nil && s.now() < s.until && !s.gaveUp {
		s.options.Progress(fmt.Sprintf("%3.0f s  ", s.now()) + fmt.Sprintf(format, args...))
	}
}

// probe starts one that has its share of the time that is left.
func (s *survey) probe(ctx context.Context) (*watched, error) {
	return s.watch(ctx, s.launch, s.cachePath(), min(s.now()+s.patience, s.until))
}

// startCPU chooses the size of the models, and shows the guard how the CPU heats the board.
func (s *survey) startCPU(ctx context.Context) {
	s.progress(ctx, "trying the CPU")
	cpu := boardreport.Backend{Name: boardreport.CPU}
	defer func() { s.report.Backends = append(s.report.Backends, cpu) }()
	w, err := s.probe(ctx)
	if err != nil {
		return // each run meets the same, and reports it
	}
	defer w.close()
	r, err := w.ask(ctx, request{Step: describeCPU})
	s.small = s.small || !s.suitsFullModels(r.ReferenceRate)
	if err == nil {
		r, err = w.ask(ctx, request{Step: openLoad, Spec: synthetic.Spec{Small: s.small}, Path: filepath.Join(s.dir, "load"), Backend: boardreport.CPU})
	}
	if err == nil {
		cpu.Device = r.Backend.Device
		_ = w.measurePulses(ctx, boardreport.CPU, s.longestPulse) // without them the guard stays at its most careful
	}
}

func (s *survey) suitsFullModels(referenceRate float64) bool {
	// At this rate the references take about 20 s in all. The files take 190 MiB, which may be of memory too.
	const leastRate, leastMemory, leastDisk = 4e8, 600 << 20, 250 << 20
	space, err := disk.SpaceOf(s.dir)
	board := s.report.Board
	return !board.Emulated && referenceRate >= leastRate && board.AvailableBytes >= leastMemory && err == nil && space.FreeBytes >= leastDisk
}

func (s *survey) startGPU(ctx context.Context) {
	if why := s.options.NoVulkan; why != "" {
		s.report.Backends = append(s.report.Backends, boardreport.Backend{Name: boardreport.Vulkan, Unavailable: why})
		s.find(boardreport.Note, "Only the CPU was measured: %s.", why)
		return
	}
	s.progress(ctx, "starting the Vulkan driver")
	var r reply
	w, err := s.watch(ctx, s.launch, s.cachePath(), s.now()+min(s.patience, (s.end-s.now())/2))
	if err == nil {
		r, err = w.ask(ctx, request{Step: describeGPU})
		w.close()
	}
	if err != nil {
		r.Backend = boardreport.Backend{Name: boardreport.Vulkan, Unavailable: explain(err)}
	}
	s.report.Backends = append(s.report.Backends, r.Backend)
	if errors.Is(err, errCrashed) || errors.Is(err, errHung) {
		s.find(boardreport.Failure, "The Vulkan driver does not start: %v. Until it does, serve with --backend cpu.", err)
	} else if err != nil && outcomeOf(err) != boardreport.Skipped {
		s.find(boardreport.Note, "Only the CPU was measured: %v.", err)
	}
}

func (s *survey) gpu() boardreport.Backend { return s.report.Backends[1] }
