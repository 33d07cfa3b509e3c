package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"edged/engine"
)

const (
	// A request that has crashed this many workers is given up. Workers that are
	// killed or frozen may be no fault of the request's, so it outlasts more of those.
	maxCrashes, maxAttempts = maxFailures + 1, 12
)

// Host is what a Supervisor needs of the daemon. Only Log is required.
type Host struct {
	Log   *slog.Logger
	Pacer *Pacer
	Seal  *Seal // covers at least the Spec's files
	// Notify hears in one word, and in plain words, what befalls the worker.
	Notify func(state, message string)
	// HasRoom says whether memory allows a second worker, to try the GPU again.
	HasRoom func() bool
	// Crashed hears of each lost worker that is evidence against the release.
	Crashed func()
	// UsualSize is the Size of the requests that the previous release was answering, if there were any.
	UsualSize int
	// KeepBackend fails the first load rather than leave a back end that the Spec names, if that fails the self-tests.
	KeepBackend bool
}

// State is what a Supervisor reports about itself.
type State struct {
	Variants []Variant
	First    int // the best of them that is still loaded
	Ready    bool
	PID      int
	Restarts int    // after a fault
	Problem  string // why it is not ready, or not on Vulkan
	Wrong    string // the self-test that it fails where it was meant to run, if it runs elsewhere for that reason
}

// Supervisor keeps one worker alive, and gives it requests in the order they came.
type Supervisor struct {
	Host
	start   Starter
	life    context.Context
	stop    context.CancelFunc
	turn    chan struct{} // full while someone has the turn
	rewatch chan struct{} // tells the loop that a request has changed what it waits for
	stopped chan struct{}
	state   atomic.Pointer[State]
	clock   clock

	// The rest belongs to whoever has the turn.
	spec   Spec
	worker Worker // nil while down
	offset int    // of the worker's first variant
	frozen bool   // when it was last looked at
	outage outage
	gpu    gpuRetry

	answered        []int  // the largest Size of request, for each variant
	excusedRequests int    // since the last answer
	wrong, detoured string // as State.Wrong, and the Problem that goes with it
	damaged         bool   // the files were not as sealed when they were last read
}

// Supervise loads spec. The context covers only the loading. If the ladder is too
// large for the GPU, the error matches ErrNoMemory, and a shorter one may load.
func Supervise(ctx context.Context, start Starter, spec Spec, host Host) (_ *Supervisor, err error) {
	if host.Seal == nil {
		if host.Seal, err = NewSeal(spec.Files, nil); err != nil {
			return nil, err
		}
	}
	if host.Pacer == nil {
		host.Pacer = &Pacer{}
	}
	if spec.intake, err = newIntake(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			spec.intake.close()
		}
	}()
	s := &Supervisor{Host: host, start: start, spec: spec, turn: make(chan struct{}, 1), rewatch: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.clock.busy = make([]time.Duration, len(spec.Files))
	s.answered = make([]int, len(spec.Files))
	s.state.Store(&State{})
	if err := s.launch(ctx); errors.Is(err, errStopped) {
		return nil, Unavailable{Cause: err}
	} else if err != nil {
		return nil, err
	}
	s.life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.loop(s.life)
	return s, nil
}

// State never waits for the worker.
func (s *Supervisor) State() State { return *s.state.Load() }

// Run waits its turn unless ctx ends first, stops a long run if it ends later, and retries on a new worker if this one is lost.
// With hasLighter, a variant that runs out of memory is unloaded instead, with those above
// it. The error matches ErrNoMemory then, and whenever the variant is not loaded or has no room for this request.
func (s *Supervisor) Run(ctx context.Context, variant int, inputs []engine.Tensor, hasLighter bool) (result Result, err error) {
	if refusal := s.inTurn(ctx, func(life context.Context) { result, err = s.serve(life, job{ctx, variant, inputs, hasLighter}) }); refusal != nil {
		return Result{}, refusal
	}
	return result, err
}

// Unload frees the variants before first, once the requests now waiting are answered.
func (s *Supervisor) Unload(ctx context.Context, first int) error {
	return s.inTurn(ctx, func(life context.Context) { s.unload(life, first) })
}

// Close ends the worker, failing any request that it still has.
func (s *Supervisor) Close() {
	s.stop()
	<-s.stopped
	s.spec.intake.close()
}

type job struct {
	caller     context.Context
	variant    int
	inputs     []engine.Tensor
	hasLighter bool
}

func (s *Supervisor) serve(ctx context.Context, j job) (Result, error) {
	crashes, excused := 0, 0
	for attempts := 1; ; attempts++ {
		if err := s.admit(ctx, j); err != nil {
			return Result{}, err
		}
		backend := s.State().Variants[j.variant].Backend
		result, err := s.timedRun(ctx, j)
		switch {
		case err == nil:
			s.Pacer.charge(result.Took)
			s.outage.failures = 0
			s.excusedRequests = 0
			s.answered[j.variant] = max(s.answered[j.variant], result.Size)
			s.notePlacement(j.variant, result.Placement)
			return result, nil
		case ctx.Err() != nil:
			return Result{}, errClosed
		case errors.Is(err, engine.ErrInterrupted):
			s.Pacer.charge(result.Took)
			return result, context.Cause(j.caller)
		case tooLarge(err):
			s.Pacer.charge(result.Took)
			return result, s.refuseSize(j, result.Size, err)
		case errors.Is(err, engine.ErrInput) || errors.Is(err, errors.ErrUnsupported):
			return Result{}, err
		case outOfMemory(err) && j.hasLighter:
			s.unload(ctx, j.variant+1)
			s.notify(slog.LevelWarn, "unloaded", "unloading a variant that ran out of memory: "+err.Error())
			return Result{}, Unavailable{Cause: fmt.Errorf("%w: %w", ErrNoMemory, err)}
		case backend == CPU && !errors.Is(err, errLost):
			return Result{}, err // unlike a lost GPU, a new worker would not cure this
		case s.excuses(j, result.Size):
			excused++
			if err := s.replaceExcused(ctx, j, excused, err); err != nil {
				return Result{}, err
			}
			continue
		}
		s.replace(ctx, err)
		if !errors.Is(err, errStopped) {
			crashes++
		}
		if attempts >= maxAttempts || crashes == maxCrashes {
			return Result{}, Unavailable{Cause: fmt.Errorf("%d workers failed on this request, the last with: %w", attempts, err)}
		}
	}
}

// admit holds a job until there is a worker, and until pacing allows a run.
func (s *Supervisor) admit(ctx context.Context, j job) error {
	if j.variant < s.State().First {
		return Unavailable{Cause: fmt.Errorf("%w: the variant has been unloaded", ErrNoMemory)}
	}
	for {
		var wait time.Duration
		switch {
		case ctx.Err() != nil:
			return errClosed
		case j.caller.Err() != nil:
			return context.Cause(j.caller)
		case s.worker != nil:
			if wait = min(s.Pacer.Wait(), paceSlice); wait == 0 {
				return nil
			}
		case s.damaged && !s.outage.worthWaiting():
			return Unavailable{mark(errors.New(s.State().Problem), ErrExcused), time.Until(s.outage.next)}
		case !s.outage.worthWaiting():
			return Unavailable{errors.New(s.State().Problem), time.Until(s.outage.next)}
		default:
			if wait = s.outage.wait(); wait <= 0 {
				s.relaunch(ctx)
				continue
			}
		}
		select {
		case <-time.After(wait):
		case <-j.caller.Done():
		case <-ctx.Done():
		}
	}
}

func (s *Supervisor) unload(ctx context.Context, first int) {
	if first <= s.State().First || first >= len(s.spec.Files) {
		return
	}
	s.update(func(state *State) { state.First = first })
	if s.worker == nil {
		return
	}
	if err := s.worker.Unload(ctx, first-s.offset); err != nil && ctx.Err() == nil {
		s.replace(ctx, err)
	}
}

func (s *Supervisor) update(change func(*State)) {
	state := s.State()
	state.Variants = slices.Clone(state.Variants)
	change(&state)
	s.state.Store(&state)
}

func (s *Supervisor) notePlacement(variant int, ran Placement) {
	if s.State().Variants[variant].Placement != ran {
		s.update(func(state *State) { state.Variants[variant].Placement = ran })
	}
}

func (s *Supervisor) notify(level slog.Level, state, message string) {
	s.Log.Log(context.Background(), level, message)
	if s.Notify != nil {
		s.Notify(state, message)
	}
}
