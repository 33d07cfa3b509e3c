package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"edged/engine"
)

const (
	// After this many failures in a row, auto gives up Vulkan.
	maxFailures = 3
	// A request outlasts that, so that it reaches the CPU.
	maxAttempts = maxFailures + 1
	// A worker that lived this long starts the count again.
	provenAfter = time.Minute

	firstBackoff   = 250 * time.Millisecond
	shortBackoff   = time.Second
	longestBackoff = 30 * time.Second
)

// State is what a Supervisor reports about itself.
type State struct {
	Variants      []Variant
	Ready         bool
	PID, Restarts int
	Problem       string // why it is not ready, or not on Vulkan
}

// Supervisor keeps one worker alive, and gives it requests in the order they came.
type Supervisor struct {
	start   Starter
	log     *slog.Logger
	jobs    chan job
	stop    context.CancelFunc
	stopped chan struct{}
	state   atomic.Pointer[State]

	// The rest belongs to the loop.
	spec     Spec
	digest   [sha256.Size]byte
	worker   Worker // nil while down
	born     time.Time
	failures int
	fallback string // why Vulkan was given up
	retry    <-chan time.Time
	backoff  time.Duration
}

type job struct {
	variant int
	inputs  []engine.Tensor
	done    func(Result, error)
}

// Supervise loads spec. The context covers only the loading.
func Supervise(ctx context.Context, start Starter, spec Spec, log *slog.Logger) (*Supervisor, error) {
	digest, err := digestFiles(spec.Files)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{start: start, log: log, spec: spec, digest: digest, jobs: make(chan job), stopped: make(chan struct{})}
	s.state.Store(&State{Restarts: -1})
	if err := s.launch(ctx); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.loop(ctx)
	return s, nil
}

// State never waits for the worker.
func (s *Supervisor) State() State { return *s.state.Load() }

// Run waits its turn unless ctx ends first, and retries on a new worker if this one is lost.
func (s *Supervisor) Run(ctx context.Context, variant int, inputs []engine.Tensor) (result Result, err error) {
	finished := make(chan struct{})
	select {
	case s.jobs <- job{variant, inputs, func(r Result, e error) { result, err = r, e; close(finished) }}:
		<-finished
		return result, err
	case <-ctx.Done():
		return Result{}, ctx.Err()
	case <-s.stopped:
		return Result{}, fmt.Errorf("%w: edged is stopping", ErrUnavailable)
	}
}

// Close ends the worker, failing any request that it still has.
func (s *Supervisor) Close() {
	s.stop()
	<-s.stopped
}

func (s *Supervisor) loop(ctx context.Context) {
	defer close(s.stopped)
	for ctx.Err() == nil {
		var exited <-chan error
		if s.worker != nil {
			exited = s.worker.Exited()
		}
		select {
		case j := <-s.jobs:
			j.done(s.serve(ctx, j))
		case cause := <-exited:
			s.replace(ctx, cause)
		case <-s.retry:
			s.relaunch(ctx)
		case <-ctx.Done():
		}
	}
	if s.worker != nil {
		s.worker.Close()
	}
}

func (s *Supervisor) serve(ctx context.Context, j job) (Result, error) {
	for attempt := 1; s.awaitWorker(ctx); attempt++ {
		backend := s.State().Variants[j.variant].Backend
		result, err := s.worker.Run(ctx, j.variant, j.inputs)
		switch {
		case err == nil:
			s.failures = 0
			s.notePlacement(j.variant, result.Placement)
			return result, nil
		case ctx.Err() != nil:
			return Result{}, fmt.Errorf("%w: edged is stopping", ErrUnavailable)
		case errors.Is(err, engine.ErrInput) || errors.Is(err, errors.ErrUnsupported):
			return Result{}, err
		case backend == CPU && !errors.Is(err, errLost):
			return Result{}, err // unlike a lost GPU, a new worker would not cure this
		}
		s.replace(ctx, err)
		if attempt == maxAttempts {
			return Result{}, fmt.Errorf("%w: %d workers failed on this request, the last with: %w", ErrUnavailable, attempt, err)
		}
	}
	return Result{}, fmt.Errorf("%w: %s", ErrUnavailable, s.State().Problem)
}

// awaitWorker holds a request through a short back-off, and refuses it at once in a long one.
func (s *Supervisor) awaitWorker(ctx context.Context) bool {
	for s.worker == nil && s.backoff <= shortBackoff && ctx.Err() == nil {
		<-s.retry
		s.relaunch(ctx)
	}
	return s.worker != nil
}

func (s *Supervisor) replace(ctx context.Context, cause error) {
	s.log.Warn("replacing the worker", "cause", cause)
	s.markDown("replacing the worker: " + cause.Error())
	s.worker.Close()
	s.worker = nil
	if time.Since(s.born) >= provenAfter {
		s.failures = 0
	}
	s.failures++
	onVulkan := slices.ContainsFunc(s.State().Variants, func(v Variant) bool { return v.Backend == Vulkan })
	switch {
	case s.failures >= maxFailures && onVulkan && s.spec.Backend == Auto:
		s.spec.Backend, s.failures = CPU, 0
		s.noteFallback(cause)
	case s.failures > maxAttempts: // a crash loop must not take the whole processor
		s.retryLater(cause)
		return
	}
	s.relaunch(ctx)
}

func (s *Supervisor) relaunch(ctx context.Context) {
	// Only the bytes that were verified and first loaded may serve under this version.
	digest, err := digestFiles(s.spec.Files)
	if err == nil && digest != s.digest {
		err = errors.New("the model's files changed on disk after it was loaded: restore them or restart edged")
	}
	if err == nil {
		err = s.launch(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.retryLater(err)
	}
}

func (s *Supervisor) retryLater(cause error) {
	s.backoff = min(max(2*s.backoff, firstBackoff), longestBackoff)
	s.retry = time.After(s.backoff)
	s.log.Error("no worker is running", "cause", cause, "next_try", s.backoff)
	s.markDown("no worker is running, and edged keeps trying: " + cause.Error())
}

// launch starts a worker. Under auto, what fails to load gets a second chance on the CPU.
func (s *Supervisor) launch(ctx context.Context) error {
	w, err := s.start(ctx, s.spec)
	for tries := 1; errors.Is(err, errLost) && tries < maxFailures; tries++ {
		w, err = s.start(ctx, s.spec)
	}
	if err != nil && s.spec.Backend == Auto && ctx.Err() == nil {
		cause := err
		if w, err = s.start(ctx, Spec{Files: s.spec.Files, Backend: CPU}); err == nil {
			s.spec.Backend = CPU
			s.noteFallback(cause)
		}
	}
	if err != nil {
		return err
	}
	if s.failures <= maxAttempts {
		s.backoff = 0
	}
	s.worker, s.born = w, time.Now()
	s.state.Store(&State{Variants: w.Variants(), Ready: true, PID: w.PID(), Restarts: s.State().Restarts + 1, Problem: s.fallback})
	return nil
}

func (s *Supervisor) noteFallback(cause error) {
	s.log.Warn("giving up Vulkan for the CPU", "cause", cause)
	s.fallback = "on the CPU until the next release or restart, because the GPU's worker failed: " + cause.Error()
}

func (s *Supervisor) notePlacement(variant int, ran Placement) {
	if state := s.State(); state.Variants[variant].Placement != ran {
		state.Variants = slices.Clone(state.Variants)
		state.Variants[variant].Placement = ran
		s.state.Store(&state)
	}
}

func (s *Supervisor) markDown(problem string) {
	state := s.State()
	state.Ready, state.PID, state.Problem = false, 0, problem
	s.state.Store(&state)
}
