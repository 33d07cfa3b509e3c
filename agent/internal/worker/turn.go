package worker

import (
	"context"
	"errors"
	"time"
)

const frozenCheckEvery = time.Second

var errClosed = Unavailable{Cause: errors.New("edged is stopping")}

// inTurn works in the caller's goroutine, since waking another would delay every request.
func (s *Supervisor) inTurn(ctx context.Context, do func(life context.Context)) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.life.Done():
	}
	if s.life.Err() != nil {
		return errClosed
	}
	before := s.watched()
	if do(s.life); s.watched() != before {
		select {
		case s.rewatch <- struct{}{}:
		default:
		}
	}
	return nil
}

// watched is what the loop waits for between requests. Any of it may be nil.
type watched struct {
	exited             <-chan error
	relaunch, retryGPU <-chan time.Time
	candidate          chan candidate
}

func (s *Supervisor) watched() watched {
	w := watched{relaunch: s.outage.retry, retryGPU: s.gpu.retry, candidate: s.gpu.trying}
	if s.worker != nil {
		w.exited = s.worker.Exited()
	}
	return w
}

// loop does what no request would: it replaces a worker lost while idle, and tries again after failures.
func (s *Supervisor) loop(ctx context.Context) {
	defer close(s.stopped)
	s.turn <- struct{}{}
	for look := time.Tick(frozenCheckEvery); ctx.Err() == nil; {
		w := s.watched()
		<-s.turn
		react := s.await(ctx, w, look)
		s.turn <- struct{}{}
		react(s.watched())
	}
	if s.worker != nil {
		s.worker.Close()
	}
	s.gpu.abandon()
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
				s.tryGPU(ctx)
			}
		}
	case c := <-w.candidate:
		return func(watched) { s.judgeGPU(c) }
	case <-look:
		return func(watched) {
			s.checkFrozen(ctx)
			s.trim(ctx)
		}
	case <-s.rewatch:
	case <-ctx.Done():
	}
	return func(watched) {}
}
