package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"edged/agent/internal/schedule"
)

const frozenCheckEvery = time.Second

var errClosed = Unavailable{Cause: errors.New("edged is stopping")}

// inTurn waits for the job's turn, and then calls do unless the supervisor has closed.
func (s *Supervisor) inTurn(ctx context.Context, job schedule.Job, do func(life context.Context)) (err error) {
	refusal := s.Scheduler.Do(ctx, job, func(schedule.Turn) { err = s.whileOpen(do) })
	return cmp.Or(refusal, err)
}

// whileOpen needs the turn. It lets the loop know if do has changed what that must wait for.
func (s *Supervisor) whileOpen(do func(life context.Context)) error {
	if s.life.Err() != nil {
		return errClosed
	}
	before := s.watched()
	do(s.life)
	if s.watched() != before {
		s.wakeLoop()
	}
	return nil
}

func (s *Supervisor) wakeLoop() {
	select {
	case s.rewatch <- struct{}{}:
	default:
	}
}

// watched is what the loop waits for between requests. Any of it may be nil.
type watched struct {
	exited             <-chan error
	relaunch, retryGPU <-chan time.Time
	successor          *successor
}

func (s *Supervisor) watched() watched {
	w := watched{relaunch: s.outage.retry, retryGPU: s.gpu.retry, successor: s.successor}
	if s.worker != nil {
		w.exited = s.worker.Exited()
	}
	return w
}

// loop does what no request would: it replaces a worker lost while idle, and tries again after failures.
func (s *Supervisor) loop(ctx context.Context) {
	defer close(s.stopped)
	var w watched
	s.upkeep(func() { w = s.watched() })
	look := time.Tick(frozenCheckEvery)
	for ctx.Err() == nil {
		react := s.await(ctx, w, look)
		s.upkeep(func() {
			react(s.watched())
			w = s.watched()
		})
	}
	s.upkeep(func() {
		if s.worker != nil {
			s.worker.Close()
		}
		s.discard(s.successor)
	})
}

// upkeep gets the next turn, however many requests wait and however hot the board is.
func (s *Supervisor) upkeep(do func()) {
	job := schedule.Job{Priority: schedule.Upkeep, Unpaced: true}
	_ = s.Scheduler.Do(context.Background(), job, func(schedule.Turn) { do() }) // only a context or a stream can refuse it
}

// await returns what to do once the loop has the turn. By then a request may have dealt with the matter.
func (s *Supervisor) await(ctx context.Context, w watched, look <-chan time.Time) (react func(now watched)) {
	select {
	case cause := <-w.exited:
		return func(now watched) {
			if now.exited == w.exited && ctx.Err() == nil {
				s.replace(ctx, cause)
			}
		}
	case <-w.relaunch:
		return func(now watched) {
			if now.relaunch == w.relaunch {
				s.relaunch(ctx)
			}
		}
	case <-w.retryGPU:
		return func(now watched) {
			if now.retryGPU == w.retryGPU {
				s.gpu.retry = nil
				s.reconsider(ctx)
			}
		}
	case <-w.successor.loaded():
		return func(watched) { s.judge(ctx) }
	case <-look:
		return func(watched) {
			s.checkFrozen(ctx)
			s.trim(ctx)
			s.reconsider(ctx)
		}
	case <-s.rewatch:
		return func(watched) { s.reconsider(ctx) }
	case <-ctx.Done():
	}
	return func(watched) {}
}
