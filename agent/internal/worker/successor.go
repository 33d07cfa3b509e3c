package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"edged/agent/internal/schedule"
	"edged/engine"
	"edged/task/chat"
)

// roomRetry is how often memory is looked at while it has no room for a successor.
const roomRetry = 10 * time.Second

// successor is a worker that gets ready beside the one that serves, and so delays no request.
type successor struct {
	offset    int    // of its first variant
	loadedFor string // the preference
	hasServed bool   // it was relieved during a compile
	cancel    context.CancelFunc
	done      chan struct{}

	// These are set before done is closed.
	worker Worker
	err    error
	wrong  string // the self-test that it passes only in fp32
}

// loaded never delivers for a nil successor.
func (next *successor) loaded() <-chan struct{} {
	if next == nil {
		return nil
	}
	return next.done
}

func (next *successor) isLoaded() bool {
	select {
	case <-next.loaded():
		return true
	default:
		return false
	}
}

// prepare calls load in the background.
func (s *Supervisor) prepare(load func(context.Context, *successor) (Worker, error)) *successor {
	ctx, cancel := context.WithCancel(s.life)
	next := &successor{offset: s.State().First, loadedFor: s.heeded.backend, cancel: cancel, done: make(chan struct{})}
	s.helpers.Go(func() {
		defer close(next.done)
		defer cancel()
		next.worker, next.err = load(ctx, next)
	})
	return next
}

// discard takes nil too.
func (s *Supervisor) discard(next *successor) {
	if next == nil {
		return
	}
	next.cancel()
	s.helpers.Go(func() {
		<-next.done
		if next.err == nil {
			next.worker.Close()
		}
	})
}

func (s *Supervisor) hasRoom(workers int) bool { return s.HasRoom == nil || s.HasRoom(workers) }

// reconsider starts a successor if the release is not where it should be.
func (s *Supervisor) reconsider(ctx context.Context) {
	if s.heed() {
		defer s.showPlacing()
	}
	if s.gpuAppeared.Swap(false) {
		s.gpuUntried = true
		s.gpu.retry = nil
	}
	if s.successor != nil || s.gpu.retry != nil || ctx.Err() != nil || !s.misplaced() {
		return
	}
	switch {
	case s.hasRoom(1):
		s.successor = s.prepareBeside(s.wanted())
	case s.worker != nil && s.gpuUntried:
		// Otherwise a model that fills the memory would never reach the GPU.
		s.Log.Info("a GPU has appeared, and there is no memory for two workers, so requests wait while the model loads again")
		s.worker.Close()
		s.worker = nil
		s.gpuUntried = false
		s.gpu.problem = ""
		s.moves++
		s.relaunch(ctx)
	default:
		s.gpu.retry = time.After(roomRetry)
	}
	s.showPlacing()
}

func (s *Supervisor) prepareBeside(spec Spec) *successor {
	spec.TimingLimit = besideTimingLimit
	return s.prepare(func(ctx context.Context, next *successor) (Worker, error) {
		if err := s.Seal.Check(); err != nil {
			return nil, err
		}
		spec.onlooker.quiet = func() func() { return s.quiet(ctx, true) }
		spec.onlooker.unhurried = func() bool { return true }
		w, err := s.startTested(ctx, spec, schedule.Job{})
		if wrong, isWrong := errors.AsType[WrongAnswer](err); isWrong && wrong.Ran.Precision != fullPrecision {
			next.wrong = wrong.Error()
			spec.Precision = fullPrecision
			w, err = s.startTested(ctx, spec, schedule.Job{})
		}
		return w, err
	})
}

// rehearse has a language model on the GPU read prompts of each length that it has kernels for, so that
// no chat waits for their compiling.
func (s *Supervisor) rehearse(ctx context.Context, spec Spec, w Worker) error {
	// The last is one token more than the prompt before it, which is deep enough for another form of attention.
	lengths := []int{2, 4, 8, 16, 32, 64, 128, 256, 512, 513}
	for variant, v := range w.Variants() {
		if spec.Chat == nil || v.Placement().Backend != Vulkan {
			continue
		}
		for i, length := range lengths {
			// Prompts that differ from the first token on are read whole.
			tokens := slices.Repeat([]int32{int32(min(i, len(lengths)-2) % 2)}, length)
			call := Call{Variant: variant, Steps: []chat.Step{{Tokens: tokens}}, Slice: time.Hour}
			var err error
			refusal := s.Scheduler.Aside(ctx, schedule.Job{}, func() { _, err = w.Run(ctx, call) })
			if errors.Is(err, engine.ErrInput) || outOfMemory(err) { // its context or its budget ends here
				break
			}
			if err = errors.Join(refusal, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// judge has a successor that has loaded take over, unless that would gain nothing.
func (s *Supervisor) judge(ctx context.Context) {
	next := s.successor
	s.successor = nil
	defer s.showPlacing()
	defer s.reconsider(ctx)
	s.heed()
	if next.err != nil {
		s.stay(ctx, next.err)
		return
	}
	variants := next.worker.Variants()[s.State().First-next.offset:]
	outdated := next.loadedFor != s.heeded.backend && s.interim == "" && s.gpu.problem == ""
	switch {
	case outdated || ctx.Err() != nil:
		next.worker.Close()
	case next.loadedFor != CPU && s.gpu.seen && !gpuWorks(variants) && !undecided(variants):
		next.worker.Close()
		s.stay(ctx, errGPUGone)
	case s.worker != nil && !s.usesGPU() && !onGPU(variants) && !undecided(variants):
		// The worker that serves has its plans and its chats' caches.
		next.worker.Close()
		s.arrive(next)
		s.noteVerdicts(variants)
		s.Log.Info("staying on the CPU", "because", variants[0].Placement().Choice)
	default:
		s.takeOver(ctx, next)
	}
}

// stay deals with a successor that is unfit to serve.
func (s *Supervisor) stay(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	s.interim = ""
	if s.gpu.problem != "" || s.usesGPU() || s.spec.Backend != Auto {
		s.gpu.later()
		s.Log.Info("the model stays where it is", "cause", cause, "next_try", s.gpu.backoff)
		return
	}
	if wrong, isWrong := errors.AsType[WrongAnswer](cause); isWrong {
		s.wrong = wrong.Error()
	}
	s.leaveGPU(cause)
}

// arrive ends whatever a successor was loaded to end.
func (s *Supervisor) arrive(next *successor) {
	s.interim = ""
	s.loadedFor = next.loadedFor
	s.gpuUntried = false
	if s.gpu.problem == "" || next.loadedFor == CPU {
		return
	}
	s.gpu.problem = ""
	s.gpu.retry = nil
	s.gpu.returned = time.Now()
	s.gpu.losses = maxFailures - 1 // so one more sends it back
	s.wrong = ""
}

func (s *Supervisor) takeOver(ctx context.Context, next *successor) {
	news := "a worker that loaded beside the last has taken over"
	if s.gpu.problem != "" {
		news = "the GPU works again"
	}
	if s.worker != nil {
		s.worker.Close()
	}
	s.arrive(next)
	s.outage = outage{}
	if next.wrong != "" {
		s.wrong = next.wrong
		s.detoured = describeDetour(next.worker, next.wrong)
	} else if !next.hasServed {
		s.wrong = ""
		s.detoured = ""
	}
	s.moves++
	s.adopt(next.worker, next.offset)
	first := s.State().First
	if first > next.offset { // variants were unloaded meanwhile
		if err := s.worker.Unload(ctx, first-next.offset); err != nil && ctx.Err() == nil {
			s.replace(ctx, err)
			return
		}
	}
	best := s.State().Variants[first].Placement()
	news += "; the model runs on " + best.Backend
	if best.Choice != "" {
		news += ": " + best.Choice
	}
	s.notify(slog.LevelInfo, "ready", news)
}
