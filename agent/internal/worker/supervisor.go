package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"edged/agent/internal/schedule"
	"edged/engine"
)

const (
	// A request that has crashed this many workers is given up. Workers that are
	// killed or frozen may be no fault of the request's, so it outlasts more of those.
	maxCrashes  = maxFailures + 1
	maxAttempts = 12
)

// Host is what a Supervisor needs of the daemon. Only Log, Scheduler and Seal are required.
type Host struct {
	Log *slog.Logger
	// Scheduler gives the turns in which the worker is used.
	Scheduler *schedule.Scheduler
	Seal      *Seal // covers at least the Spec's files
	// SelfTest tries every new worker before it gets a request. After a WrongAnswer, the other precision and back end are tried.
	SelfTest func(context.Context, Spec, Worker) error
	// Notify hears in one word, and in plain words, what befalls the worker.
	Notify func(state, message string)
	// HasRoom says whether memory allows that many more workers.
	HasRoom func(workers int) bool
	// Preceded says that another release answers until this one has loaded, so there is less need of a stand-in.
	Preceded bool
	// Timing is shared by a device's supervisors, and has room for one. A worker has that place while it is timed.
	Timing chan struct{}
	// Quiet holds up the device's other work until end is called, or for a short while. inBackground says that no load waits for the timing.
	Quiet func(ctx context.Context, inBackground bool) (end func())
	// GPUMissing hears that the board seems to have a GPU which Vulkan does not offer, and with nil that this no longer holds.
	GPUMissing func(error)
	// Root stands in for /, where a GPU's device files and driver appear.
	Root string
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

	Interim   bool // the CPU stands in while the GPU's worker compiles or is timed
	HasChoice bool // Prefer can move it
	heeded    preference
	moving    bool
}

// Supervisor keeps one worker alive, and sees each call through to an answer or a reason.
type Supervisor struct {
	Host
	start   Starter
	life    context.Context
	stop    context.CancelFunc
	rewatch chan struct{} // tells the loop that what it waits for, or where the release should run, has changed
	stopped chan struct{}
	state   atomic.Pointer[State]
	helpers sync.WaitGroup

	wish        atomic.Pointer[preference] // nil until Prefer is called
	gpuAppeared atomic.Bool
	awaitingGPU atomic.Bool

	// The rest belongs to whoever has the turn.
	spec       Spec
	worker     Worker // nil while down
	generation int    // counts the workers that have served
	offset     int    // of the worker's first variant
	frozen     bool   // when it was last looked at
	outage     outage
	gpu        gpuRetry
	placing

	answered        [][]int // the largest Size of request, for each entry of each variant
	excusedRequests int     // since the last answer
	wrong, detoured string  // as State.Wrong, and the Problem that goes with it
	damaged         bool    // the files were not as sealed when they were last read
}

// Supervise loads spec. The context covers only the loading. If the ladder is too
// large for the GPU, the error matches ErrNoMemory, and a shorter one may load.
func Supervise(ctx context.Context, start Starter, spec Spec, host Host) (_ *Supervisor, err error) {
	spec.intake, err = newIntake()
	if err != nil {
		return nil, err
	}
	s := &Supervisor{Host: host, start: start, spec: spec, rewatch: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, v := range spec.Variants {
		s.answered = append(s.answered, make([]int, len(v.Entries)))
		s.verdicts = append(s.verdicts, make([]Placement, len(v.Entries)))
	}
	s.state.Store(&State{})
	err = s.launch(ctx)
	if errors.Is(err, errStopped) {
		err = Unavailable{Cause: err}
	}
	if errors.Is(err, syscall.ENODEV) {
		err = mark(fmt.Errorf("%w; edged keeps trying, in case the GPU is late", err), ErrUnavailable)
	}
	if err != nil {
		s.stop()
		s.helpers.Wait()
		spec.intake.close()
		return nil, err
	}
	go s.loop(s.life)
	return s, nil
}

// State never waits for the worker.
func (s *Supervisor) State() State { return *s.state.Load() }

// Run needs a turn from the Host's Scheduler. It stops a long run if ctx ends, and retries on a new worker if this one is lost.
// With hasLighter, a variant that runs out of memory is unloaded instead, with those above
// it. The error matches ErrNoMemory then, and whenever the variant is not loaded or has no room for this request.
func (s *Supervisor) Run(ctx context.Context, turn schedule.Turn, call Call, hasLighter bool) (result Result, err error) {
	closed := s.whileOpen(func(life context.Context) { result, err = s.serve(life, job{call, ctx, turn, hasLighter}) })
	return result, cmp.Or(closed, err)
}

// Unload frees the variants before first, once the requests now waiting are answered.
func (s *Supervisor) Unload(ctx context.Context, first int) error {
	return s.inTurn(ctx, schedule.Job{Unpaced: true}, func(life context.Context) { s.unload(life, first) })
}

// Close ends the worker, failing any request that it still has.
func (s *Supervisor) Close() {
	s.stop()
	<-s.stopped
	s.helpers.Wait()
	s.spec.intake.close()
}

type job struct {
	Call
	caller     context.Context
	turn       schedule.Turn
	hasLighter bool
}

func (s *Supervisor) entry(j job) Entry { return s.State().Variants[j.Variant].Entries[j.Entry] }

func (s *Supervisor) serve(ctx context.Context, j job) (Result, error) {
	crashes, excused := 0, 0
	for attempts := 1; ; attempts++ {
		if err := s.awaitWorker(ctx, j); err != nil {
			return Result{}, err
		}
		backend := s.entry(j).Backend
		result, err := s.timedRun(ctx, j)
		if s.settleRelief(err) {
			continue
		}
		switch {
		case err == nil:
			s.outage.failures = 0
			s.excusedRequests = 0
			s.answered[j.Variant][j.Entry] = max(s.answered[j.Variant][j.Entry], result.Size)
			s.notePlacement(j, result.Placement)
			result.Moves = s.moves
			return result, nil
		case ctx.Err() != nil:
			return Result{}, errClosed
		case errors.Is(err, engine.ErrInterrupted):
			return result, context.Cause(j.caller)
		case tooLarge(err):
			return result, s.refuseSize(j, result.Size, err)
		case errors.Is(err, engine.ErrInput) || errors.Is(err, errors.ErrUnsupported):
			return Result{}, err
		case outOfMemory(err) && j.hasLighter:
			s.unload(ctx, j.Variant+1)
			s.notify(slog.LevelWarn, "unloaded", "unloading a variant that ran out of memory: "+err.Error())
			return Result{}, Unavailable{Cause: fmt.Errorf("%w: %w", ErrNoMemory, err)}
		case errors.Is(err, errEndlessCompile) && s.spec.Backend != Auto:
			s.replace(ctx, err)
			return Result{}, Unavailable{Cause: err} // another worker would take as long to fail
		case errors.Is(err, errEndlessCompile): // whatever the request's size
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

// timedRun runs a job once, and fills in the result's times and size whether or not it succeeds.
func (s *Supervisor) timedRun(ctx context.Context, j job) (result Result, err error) {
	fewThreads := false
	if p, ok := s.worker.(*process); ok { // a worker inside the daemon shares its threads with others, and cannot be stopped
		fewThreads = j.turn.FewThreads()
		p.fewThreads = fewThreads
		p.caller = j.caller
	}
	call := j.Call
	call.Variant -= s.offset
	timing := j.turn.Measure(func() { result, err = s.worker.Run(ctx, call) })
	result.Took = timing.Took
	result.Size = max(result.Size, elementsIn(call.Inputs))

	computing := 1 - float64(result.Compiling)/float64(max(result.Took, 1))
	result.Own = time.Duration(float64(timing.Alone) * max(computing, 0))
	if fewThreads && result.Backend != Vulkan {
		result.Own /= 2
	}
	return result, err
}

// awaitWorker holds a job until there is one, or no hope of one soon.
func (s *Supervisor) awaitWorker(ctx context.Context, j job) error {
	if j.Variant < s.State().First {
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
			return nil
		case s.damaged && !s.outage.worthWaiting():
			return Unavailable{mark(errors.New(s.State().Problem), ErrExcused), time.Until(s.outage.next)}
		case !s.outage.worthWaiting():
			return Unavailable{errors.New(s.State().Problem), time.Until(s.outage.next)}
		default:
			wait = s.outage.wait()
			if wait <= 0 {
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
	if first <= s.State().First || first >= len(s.spec.Variants) {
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

func (s *Supervisor) notePlacement(j job, ran Placement) {
	if ran.Choice != "" {
		s.verdicts[j.Variant][j.Entry] = ran
	}
	ran = s.explained(j.Variant, j.Entry, ran)
	if s.entry(j).Placement == ran {
		return
	}
	s.update(func(state *State) {
		entries := slices.Clone(state.Variants[j.Variant].Entries)
		entries[j.Entry].Placement = ran
		state.Variants[j.Variant].Entries = entries
	})
	s.showPlacing()
}

func (s *Supervisor) notify(level slog.Level, state, message string) {
	s.Log.Log(context.Background(), level, message)
	if s.Notify != nil {
		s.Notify(state, message)
	}
}
