package serving

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/backoff"
	"edged/internal/human"
	"edged/internal/npy"
	"edged/internal/protocol"
	"edged/release/manifest"
)

const (
	// A candidate starts this far under the limit, and stops this far under it, so that its heat makes no model step down.
	startMarginC, stopMarginC = 8, 4
	coolingPatience           = 2 * time.Minute
	maxHeatedAttempts         = 3
	// candidateDeadline bounds the loading and the timing of one candidate.
	candidateDeadline = 20 * time.Minute
	budgetPoll        = 100 * time.Millisecond
)

var (
	errHeated     = errors.New("timing brings it too near its temperature limit: cool it or lighten its work, and try again")
	errOverdue    = fmt.Errorf("the timing took over %s, since the device is too busy: try again when it has less to do", candidateDeadline)
	errMemoryGone = fmt.Errorf("the memory ran short while it was loaded (%w)", syscall.ENOMEM)
)

// Candidate is a model that is only timed. It has its own worker and scheduler, and no record, so it
// is in no status, event or sample. The governor sees it as it sees any other process's work.
type Candidate struct {
	protocol.Candidate
	Dir         string
	Temperature func() (celsius, limitC float64, known bool)
	Report      func(doing string)
}

// CheckRoom fails, matching syscall.ENOMEM, unless a new worker may take that much beside those that serve.
func (r *Registry) CheckRoom(bytes int64) error {
	if room := r.room(); uint64(max(bytes, 0)) > room {
		return fmt.Errorf("it needs %s of memory, and %s can be spared (%w)", human.Bytes(bytes), human.Bytes(room), syscall.ENOMEM)
	}
	return nil
}

// Time loads a candidate as a release would be loaded, and times it in the gaps between requests.
// A model that does not run is no error, but a Timing with a Failure. Want of memory matches syscall.ENOMEM.
func (r *Registry) Time(ctx context.Context, c Candidate) (protocol.Timing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, candidateDeadline, errOverdue)
	defer cancel()
	for attempt := 1; ; attempt++ {
		if err := r.awaitCool(ctx, c); err != nil {
			return protocol.Timing{}, err
		}
		timing, err := r.timeWithinBudgets(ctx, c)
		if !errors.Is(err, errHeated) || attempt == maxHeatedAttempts {
			return timing, err
		}
	}
}

// isHot also goes by the governor, which knows of throttling and of heat that the sensor has yet to show.
func (r *Registry) isHot(c Candidate, marginC float64) bool {
	celsius, limitC, known := c.Temperature()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hot || known && celsius > limitC-marginC
}

func (r *Registry) awaitCool(ctx context.Context, c Candidate) error {
	for began := time.Now(); r.isHot(c, startMarginC); {
		state := "it is throttled, or about to be"
		if celsius, limitC, known := c.Temperature(); known && celsius > limitC-startMarginC {
			state = fmt.Sprintf("it is at %.0f °C, and times nothing above %.0f °C", celsius, limitC-startMarginC)
		}
		if time.Since(began) > coolingPatience {
			return fmt.Errorf("%s: cool it or lighten its work, and try again", state)
		}
		c.Report("waiting to cool")
		if !backoff.Sleep(ctx, budgetPoll) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// timeWithinBudgets ends the worker as soon as the board is hot, or the governor's reserve of memory is touched.
func (r *Registry) timeWithinBudgets(ctx context.Context, c Candidate) (protocol.Timing, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for backoff.Sleep(ctx, budgetPoll) {
			if r.isHot(c, stopMarginC) {
				stop(errHeated)
			} else if r.room() == 0 {
				stop(errMemoryGone)
			}
		}
	})
	timing, err := r.timeAsServed(ctx, c)
	switch {
	case err == nil, errors.Is(err, errTooBusy), errors.Is(err, syscall.ENOMEM):
		return timing, err
	case ctx.Err() != nil:
		return timing, context.Cause(ctx)
	case errors.Is(err, worker.ErrNoMemory), errors.Is(err, engine.ErrOutOfMemory):
		return timing, fmt.Errorf("%w (%w)", err, syscall.ENOMEM)
	case errors.Is(err, worker.ErrUnavailable): // it may have been starved or killed, through no fault of the model's
		return timing, err
	}
	return protocol.Timing{Failure: err.Error()}, nil
}

// timeAsServed gives the CPU a second chance where auto has found it the slower beside other work.
// That work starves a candidate there, as it would not starve a release.
func (r *Registry) timeAsServed(ctx context.Context, c Candidate) (protocol.Timing, error) {
	spec, err := r.specOf(c)
	if err != nil {
		return protocol.Timing{}, err
	}
	chosen, err := r.loadAndTime(ctx, c, spec)
	if err != nil || spec.Backend != worker.Auto || chosen.Backend != worker.Vulkan || !chosen.overlapped {
		return chosen.Timing, err
	}
	spec.Backend = worker.CPU
	onCPU, err := r.loadAndTime(ctx, c, spec)
	if err == nil && onCPU.LatencyMs < chosen.LatencyMs {
		return onCPU.Timing, nil
	}
	return chosen.Timing, nil
}

func (r *Registry) loadAndTime(ctx context.Context, c Candidate, spec worker.Spec) (measurement, error) {
	c.Report("loading")
	memory, err := memoryOf(c.Dir, spec.Variants[0], spec.Chat, spec.Backend)
	if err != nil {
		return measurement{}, err
	}
	if err := r.CheckRoom(memory.Peak()); err != nil {
		return measurement{}, err
	}
	w := stopwatch{device: r.device, scheduler: schedule.New(r.device, schedule.Config{Variants: 1}), isLanguage: c.Chat != nil}
	w.inputs, err = c.readInputs()
	if err != nil {
		return measurement{}, err
	}
	host, err := c.host(w.scheduler)
	if err != nil {
		return measurement{}, err
	}
	w.workers, err = worker.Supervise(ctx, r.start, spec, host)
	if err != nil {
		return measurement{}, err
	}
	defer w.workers.Close()
	c.Report("timing")
	return w.measure(ctx)
}

func (r *Registry) specOf(c Candidate) (worker.Spec, error) {
	paths := append([]string{c.File}, c.Inputs...)
	if c.SelfTest != "" {
		paths = append(paths, c.SelfTest)
	}
	if at := slices.IndexFunc(paths, func(path string) bool { return !filepath.IsLocal(path) }); at >= 0 {
		return worker.Spec{}, fmt.Errorf("%.80q is not among the files that were signed", paths[at])
	}
	variant := manifest.Variant{Name: "candidate", Entries: manifest.OneFile(c.File)}
	spec := worker.Spec{Dir: c.Dir, Variants: []manifest.Variant{variant}, Backend: r.backend, Background: true}
	if c.Chat != nil {
		spec.Chat = &manifest.Chat{Context: c.Chat.Context, Slots: c.Chat.Slots, Cache: c.Chat.Cache}
	}
	if r.Engine != nil {
		spec.Precision, spec.GPUBudget = r.Engine()
	}
	return spec, nil
}

// host has the self-test, since a release that fails it on the GPU serves from elsewhere.
func (c Candidate) host(scheduler *schedule.Scheduler) (host worker.Host, err error) {
	host = worker.Host{Log: slog.New(slog.DiscardHandler), Scheduler: scheduler, HasRoom: func(int) bool { return false }}
	host.Seal, err = worker.NewSeal([]string{filepath.Join(c.Dir, c.File)}, nil)
	if err != nil || c.SelfTest == "" {
		return host, err
	}
	test, err := os.ReadFile(filepath.Join(c.Dir, c.SelfTest))
	host.SelfTest = SelfTests(func(string) []byte { return test }).check
	return host, err
}

func (c Candidate) readInputs() (inputs []engine.Tensor, _ error) {
	for _, file := range c.Inputs {
		array, err := npy.ReadFile(filepath.Join(c.Dir, file))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, engine.Tensor{Type: engine.DataType(array.Type), Shape: array.Shape, Data: array.Data})
	}
	return inputs, nil
}
