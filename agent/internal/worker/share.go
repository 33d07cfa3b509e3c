package worker

import (
	"context"
	"sync"
	"time"
)

// share is a clock that runs n times slower while n models run at once.
// By it, a run takes about as long as it would with the device to itself.
type share struct {
	mu      sync.Mutex
	running int
	reading time.Duration
	at      time.Time
}

// join adds to the runs in progress, or takes from them, and reads the clock.
func (s *share) join(runs int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.running > 0 {
		s.reading += now.Sub(s.at) / time.Duration(s.running)
	}
	s.at = now
	s.running += runs
	return s.reading
}

// timedRun runs a job once, and fills in the result's times and size whether or not it succeeds.
func (s *Supervisor) timedRun(ctx context.Context, j job) (Result, error) {
	fewThreads := s.Pacer.FewThreads.Load()
	if p, ok := s.worker.(*process); ok { // a worker inside the daemon shares its threads with others, and cannot be stopped
		p.fewThreads = fewThreads
		p.caller = j.caller
	} else {
		fewThreads = false
	}
	s.clock.begin(j.variant)
	began := s.Pacer.share.join(1)
	result, err := s.worker.Run(ctx, j.variant-s.offset, j.inputs)
	alone := s.Pacer.share.join(-1) - began
	result.Took = s.clock.end()
	result.Size = max(result.Size, elementsIn(j.inputs))

	computing := 1 - float64(result.Compiling)/float64(max(result.Took, 1))
	result.Own = time.Duration(float64(alone) * max(computing, 0))
	if fewThreads && result.Backend != Vulkan {
		result.Own /= 2
	}
	return result, err
}
