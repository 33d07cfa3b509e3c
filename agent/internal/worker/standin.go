package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/internal/schedule"
)

// precededPatience is how long an update is left to get ready on the GPU while the release before it answers.
// Its trial and the rollout's gates then judge it where it will stay.
var precededPatience = 30 * time.Second

// Why the CPU stands in.
const (
	whileLoading   = "it stands in while the GPU's kernels are compiled and both back ends are timed"
	whileCompiling = "it stands in while the GPU's driver compiles kernels for a new shape"
)

// startOrStandIn is startToServe, except that under auto the CPU stands in for a worker that has to time its
// models or to compile for long. That worker becomes the successor.
func (s *Supervisor) startOrStandIn(ctx context.Context, spec Spec) (Worker, error) {
	if spec.Backend != Auto || spec.Background || s.successor != nil || !s.hasRoom(2) {
		w, err := s.startToServe(ctx, spec)
		if err != nil {
			return nil, err
		}
		return s.withoutCompiler(ctx, spec, w), nil
	}
	// processors is held by the stand-in's loading and by timed runs, so that the one does not slow the other.
	var processors sync.Mutex
	var stoodIn atomic.Bool
	delayed := make(chan struct{})
	processors.Lock()
	defer processors.Unlock()
	job := s.selfTestJob()
	next := s.prepare(func(ctx context.Context, _ *successor) (Worker, error) {
		beside := spec
		beside.TimingLimit = besideTimingLimit
		beside.onlooker.delay = sync.OnceFunc(func() { close(delayed) })
		beside.onlooker.quiet = func() func() {
			processors.Lock()
			end := s.quiet(ctx, stoodIn.Load())
			return func() {
				end()
				processors.Unlock()
			}
		}
		beside.onlooker.unhurried = stoodIn.Load
		return s.startTested(ctx, beside, job)
	})
	defer context.AfterFunc(ctx, next.cancel)()
	awaitLoad := func(limit <-chan time.Time) {
		processors.Unlock()
		defer processors.Lock()
		select {
		case <-next.done:
		case <-limit:
		}
	}

	select {
	case <-next.done:
	case <-delayed:
	}
	if s.Preceded && s.State().Variants == nil {
		awaitLoad(time.After(precededPatience))
	}
	if !next.isLoaded() {
		w, err := s.startToServe(ctx, cpuOnly(spec))
		if err == nil {
			stoodIn.Store(true)
			s.successor = next
			s.interim = whileLoading
			return w, nil
		}
		awaitLoad(nil)
	}
	if next.err != nil {
		return nil, next.err
	}
	return s.withoutCompiler(ctx, spec, next.worker), nil
}

func cpuOnly(spec Spec) Spec {
	spec.Backend = CPU
	return spec
}

// withoutCompiler exchanges a worker that gave up on the GPU, if the compile that it left behind still takes a core.
func (s *Supervisor) withoutCompiler(ctx context.Context, spec Spec, w Worker) Worker {
	p, ok := w.(*process)
	if !ok || !p.stillCompiling || onGPU(w.Variants()) || !s.hasRoom(1) {
		return w
	}
	other, err := s.startToServe(ctx, cpuOnly(spec))
	if err != nil {
		return w
	}
	s.noteVerdicts(w.Variants())
	w.Close()
	return other
}

// relieve is asked at each heartbeat of a run that has long been compiling. It reports whether the CPU is ready to stand in.
func (s *Supervisor) relieve() bool {
	if s.relief == nil && s.successor == nil && s.hasRoom(1) {
		spec := cpuOnly(s.current())
		s.relief = s.prepare(func(ctx context.Context, _ *successor) (Worker, error) {
			if err := s.Seal.Check(); err != nil {
				return nil, err
			}
			return s.startTested(ctx, spec, schedule.Job{Unpaced: true})
		})
	}
	return s.relief.isLoaded() && s.relief.err == nil
}

// settleRelief follows each run. It reports whether the CPU now stands in, and so the run must be repeated.
func (s *Supervisor) settleRelief(outcome error) bool {
	relief := s.relief
	s.relief = nil
	if !errors.Is(outcome, errRelieved) {
		s.discard(relief)
		return false
	}
	compiling := s.worker.(*process)
	s.successor = s.prepare(func(ctx context.Context, _ *successor) (Worker, error) {
		if err := compiling.finishCompiling(ctx); err != nil {
			compiling.Close()
			return nil, err
		}
		return compiling, nil
	})
	s.successor.offset = s.offset
	s.successor.loadedFor = s.loadedFor
	s.successor.hasServed = true
	s.interim = whileCompiling
	s.moves++
	s.adopt(relief.worker, relief.offset)
	s.notify(slog.LevelInfo, "ready", "the model runs on cpu: "+whileCompiling)
	return true
}
