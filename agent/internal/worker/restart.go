package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"edged/agent/internal/schedule"
)

const (
	// After this many lost workers, auto leaves the GPU.
	maxFailures = 3
	// A worker that lived this long starts the count of a crash loop again.
	provenAfter = time.Minute

	firstBackoff   = 250 * time.Millisecond
	shortBackoff   = time.Second
	longestBackoff = 30 * time.Second
	// Requests wait this long for a worker that keeps being lost, and are then refused at once.
	outagePatience = 20 * time.Second
)

// outage spaces out the attempts to start a worker.
type outage struct {
	born     time.Time // of the latest worker
	failures int       // in a row

	since, tried time.Time
	cause        error
	backoff      time.Duration
	next         time.Time
	retry        <-chan time.Time
}

func (o *outage) worthWaiting() bool {
	return o.backoff <= shortBackoff || errors.Is(o.cause, errLost) && time.Since(o.since) < outagePatience
}

// wait is how long until the next attempt, which comes sooner for a waiting request.
func (o *outage) wait() time.Duration { return min(o.backoff, shortBackoff) - time.Since(o.tried) }

func onGPU(variants []Variant) bool {
	return slices.ContainsFunc(variants, func(v Variant) bool { return v.Placement().Backend == Vulkan })
}

// gpuWorks allows for a GPU that auto timed, and found the slower.
func gpuWorks(variants []Variant) bool {
	return onGPU(variants) || slices.ContainsFunc(variants, func(v Variant) bool { return v.Placement().Timed })
}

// checkFrozen finds a worker that was stopped while idle, so that health need not wait for a request.
func (s *Supervisor) checkFrozen(ctx context.Context) {
	was := s.frozen
	s.frozen = false
	if s.worker == nil || s.worker.PID() == 0 {
		return
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.worker.PID()))
	s.frozen = bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T "))
	if s.frozen && was {
		s.replace(ctx, fmt.Errorf("%w (stopped by a signal)", errStopped))
	}
}

func (s *Supervisor) replace(ctx context.Context, cause error) {
	problem := "replacing the worker: " + cause.Error()
	s.update(func(state *State) {
		state.Ready = false
		state.PID = 0
		state.Problem = problem
		state.Restarts++
	})
	s.notify(slog.LevelWarn, "lost", problem)
	s.worker.Close()
	s.worker = nil
	s.frozen = false
	// Files that have rotted can crash a worker that maps them, and that is the disk's fault.
	if !s.checkSeal() {
		return
	}
	if errors.Is(cause, ErrExcused) && errors.Is(cause, errLost) {
		s.restart(ctx)
		return
	}
	if s.Crashed != nil && !errors.Is(cause, ErrExcused) {
		s.Crashed()
	}

	o, state := &s.outage, s.State()
	o.since = time.Now()
	if o.since.Sub(o.born) >= provenAfter {
		o.failures = 0
	}
	o.failures++
	usedGPU := s.spec.Backend == Auto && onGPU(state.Variants[state.First:])
	if usedGPU {
		s.gpu.countLoss(o.since.Sub(o.born))
	}
	// A GPU that reports an error has spoken for itself. A lost worker may be chance.
	blamed := s.gpu.losses >= maxFailures || !errors.Is(cause, errLost)
	switch {
	case blamed && usedGPU:
		o.failures = 0
		s.leaveGPU(cause)
	case o.failures > maxCrashes: // a crash loop must not take the whole processor
		s.retryLater(cause)
		return
	}
	s.restart(ctx)
}

// checkSeal reports whether the files may be loaded, and otherwise sees to a later attempt.
func (s *Supervisor) checkSeal() bool {
	err := s.Seal.Check()
	s.damaged = err != nil
	if s.damaged {
		s.retryLater(err)
	}
	return !s.damaged
}

func (s *Supervisor) relaunch(ctx context.Context) {
	if s.checkSeal() {
		s.restart(ctx)
	}
}

func (s *Supervisor) restart(ctx context.Context) {
	err := s.launch(ctx)
	if err == nil {
		s.notify(slog.LevelInfo, "ready", "a new worker answers, on "+s.State().Variants[s.offset].Placement().Backend)
	} else if ctx.Err() == nil {
		s.retryLater(err)
	}
}

func (s *Supervisor) retryLater(cause error) {
	o := &s.outage
	o.cause = cause
	o.tried = time.Now()
	o.backoff = min(max(2*o.backoff, firstBackoff), longestBackoff)
	o.next = o.tried.Add(o.backoff)
	o.retry = time.After(o.backoff)
	if problem := "no worker is running, and edged keeps trying: " + cause.Error(); problem != s.State().Problem {
		s.update(func(state *State) { state.Problem = problem })
		s.notify(slog.LevelError, "down", problem)
	}
}

// current is what a new worker loads.
func (s *Supervisor) current() Spec {
	spec := s.wanted()
	if s.gpu.problem != "" || s.interim != "" {
		spec.Backend = CPU
	}
	return spec
}

// launch starts a worker. What does not fit sheds its best variant, what answers wrongly takes a
// detour, and under auto what still fails to load gets a second chance on the CPU.
func (s *Supervisor) launch(ctx context.Context) error {
	spec, before := s.current(), s.State()
	w, err := s.startOrStandIn(ctx, spec)
	for tries := 1; errors.Is(err, errLost) && tries < maxFailures; tries++ {
		w, err = s.startOrStandIn(ctx, spec)
	}
	s.detoured = ""
	if s.gpu.problem == "" {
		s.wrong = ""
	}
	wrong, isWrong := errors.AsType[WrongAnswer](err)
	switch {
	case isWrong:
		w, err = s.detour(ctx, spec, wrong)
	case outOfMemory(err) && len(spec.Variants) > 1 && before.Variants == nil:
		return fmt.Errorf("%w: %w", ErrNoMemory, err)
	case outOfMemory(err) && len(spec.Variants) > 1:
		s.update(func(state *State) { state.First++ })
		return s.launch(ctx)
	case err != nil && spec.Backend == Auto && ctx.Err() == nil:
		cause := err
		spec.Backend = CPU
		w, err = s.startToServe(ctx, spec)
		if err == nil {
			s.leaveGPU(cause)
		}
	case err == nil && spec.Backend == Auto && s.interim == "" && before.Variants != nil && onGPU(before.Variants[before.First:]) && !gpuWorks(w.Variants()):
		s.leaveGPU(errGPUGone)
	}
	if err != nil {
		return err
	}
	s.outage.retry = nil
	if s.outage.failures <= maxCrashes {
		s.outage.backoff = 0
	}
	s.loadedFor = s.heeded.backend
	s.adopt(w, s.State().First)
	return nil
}

// startToServe does not let the self-tests rest for the governor once there may be callers who wait for a worker.
func (s *Supervisor) startToServe(ctx context.Context, spec Spec) (Worker, error) {
	return s.startTested(ctx, spec, s.selfTestJob())
}

func (s *Supervisor) selfTestJob() schedule.Job {
	hasServed := s.State().Variants != nil
	return schedule.Job{Unpaced: hasServed}
}

// startTested starts a worker, and has it pass the release's self-tests as that job.
func (s *Supervisor) startTested(ctx context.Context, spec Spec, job schedule.Job) (Worker, error) {
	defer s.overseeTiming(ctx, &spec)()
	w, err := s.start(ctx, spec)
	if err != nil {
		return nil, err
	}
	if s.SelfTest != nil {
		var failure error
		err = s.Scheduler.Aside(ctx, job, func() { failure = s.SelfTest(ctx, spec, w) })
		err = cmp.Or(err, failure)
	}
	if err == nil && spec.onlooker.isUnhurried() {
		err = s.rehearse(ctx, spec, w)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// adopt has w serve. offset is the number of its first variant.
func (s *Supervisor) adopt(w Worker, offset int) {
	s.worker = w
	s.offset = offset
	variants := w.Variants()[s.State().First-offset:]
	if p, ok := w.(*process); ok && s.spec.Backend == Auto && !s.spec.Background {
		p.relieved = s.relieve
	}
	s.outage.born = time.Now()
	s.gpu.seen = s.gpu.seen || onGPU(w.Variants())
	s.noteVerdicts(variants)
	s.update(func(state *State) {
		state.Variants = append(state.Variants[:state.First], variants...)
		state.Ready = true
		state.PID = w.PID()
		s.describePlacing(state)
	})
	s.generation++
	generation := s.generation
	if onGPU(w.Variants()) && !s.spec.Background {
		s.helpers.Go(func() { s.tune(generation) })
	}
}
