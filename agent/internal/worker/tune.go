package worker

import (
	"context"
	"time"

	"edged/agent/internal/schedule"
	"edged/internal/backoff"
)

// A worker tunes beside its requests, but only on a short lease, which takes an idle turn
// to renew. So tuning stops soon after requests begin to queue, or the governor to pace.
const (
	renewTuningEvery = time.Second
	tuningLease      = 2 * renewTuningEvery
	// tuningBudget is spent at each load until every layer has been tried.
	tuningBudget = time.Minute
)

// tune renews a worker's lease until it needs no more, or is replaced.
func (s *Supervisor) tune(generation int) {
	for range tuningBudget / renewTuningEvery {
		for len(s.Timing) > 0 { // tuning would slow the GPU for the model that is being timed
			if !backoff.Sleep(s.life, renewTuningEvery) {
				return
			}
		}
		more := false
		// A refusal means that the supervisor is closing.
		_ = s.inTurn(s.life, schedule.Job{Priority: schedule.Idle}, func(ctx context.Context) {
			more = s.worker != nil && s.generation == generation && s.renewTuning(ctx)
		})
		if !more || !backoff.Sleep(s.life, renewTuningEvery) {
			return
		}
	}
}

func (s *Supervisor) renewTuning(ctx context.Context) (more bool) {
	more, err := s.worker.Tune(ctx, tuningLease)
	if err != nil && ctx.Err() == nil {
		s.replace(ctx, err)
	}
	return more
}

func (p *process) Tune(ctx context.Context, lease time.Duration) (more bool, _ error) {
	r, err := p.call(ctx, request{Tune: lease}, maxSilence, minRunDeadline)
	return r.MayTune, err
}

// tuning is one spell of it, inside a worker.
type tuning struct {
	stop     context.CancelFunc
	lease    *time.Timer
	ended    chan struct{}
	complete bool // set before ended is closed
}

// Tune leaves the default kernels to serve. A failure only leaves them for the next process too.
func (l *local) Tune(_ context.Context, lease time.Duration) (more bool, _ error) {
	if l.tuning != nil {
		select {
		case <-l.tuning.ended:
		default:
			l.tuning.lease.Reset(lease)
			return true, nil
		}
		if l.tuning.complete {
			return false, nil
		}
	}
	l.tuning = startTuning(l.graphs(), lease)
	return true, nil
}

func startTuning(models []*model, lease time.Duration) *tuning {
	ctx, stop := context.WithCancel(context.Background())
	t := &tuning{stop: stop, lease: time.AfterFunc(lease, stop), ended: make(chan struct{})}
	var results []<-chan error
	for _, m := range models {
		results = append(results, m.graph.Tune(ctx))
	}
	go func() {
		for _, result := range results {
			<-result
		}
		t.complete = ctx.Err() == nil
		close(t.ended)
	}()
	return t
}
