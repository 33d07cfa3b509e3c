package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"edged/agent/internal/schedule"
)

const (
	firstGPURetry   = 2 * time.Second
	longestGPURetry = 30 * time.Minute
	// A GPU that fails sooner than this after its return waits twice as long for its next chance.
	gpuProvenAfter = 10 * time.Minute
)

var errGPUGone = errors.New("it is no longer usable")

// gpuRetry brings a release back from the CPU. The GPU's worker loads beside
// the one that serves, so a GPU that is still broken delays no request.
type gpuRetry struct {
	problem  string // why the GPU was left; empty while it is allowed
	seen     bool   // whether it has ever served
	returned time.Time
	backoff  time.Duration
	retry    <-chan time.Time
	trying   chan candidate // nil unless a worker is loading
}

type candidate struct {
	Worker
	first int
	err   error
	wrong string // the self-test that it passes only in fp32
}

func (s *Supervisor) leaveGPU(cause error) {
	g := &s.gpu
	if time.Since(g.returned) >= gpuProvenAfter {
		g.backoff = 0
	}
	g.problem = "on the CPU while edged keeps trying the GPU, which failed: " + cause.Error()
	s.notify(slog.LevelWarn, "cpu", g.problem)
	g.later()
}

func (g *gpuRetry) later() {
	g.backoff = min(max(2*g.backoff, firstGPURetry), longestGPURetry)
	g.retry = time.After(g.backoff)
}

func (s *Supervisor) tryGPU(ctx context.Context) {
	if s.HasRoom != nil && !s.HasRoom() {
		s.gpu.later()
		return
	}
	spec, c, loaded := s.current(), candidate{first: s.State().First}, make(chan candidate, 1)
	spec.Backend = Auto
	s.gpu.trying = loaded
	go func() {
		c.err = s.Seal.Check()
		if c.err == nil {
			c.Worker, c.err = s.startTested(ctx, spec, schedule.Job{})
		}
		if wrong, isWrong := errors.AsType[WrongAnswer](c.err); isWrong && wrong.Ran.Precision != fullPrecision {
			c.wrong = wrong.Error()
			spec.Precision = fullPrecision
			c.Worker, c.err = s.startTested(ctx, spec, schedule.Job{})
		}
		loaded <- c
	}()
}

func (s *Supervisor) judgeGPU(c candidate) {
	g := &s.gpu
	g.trying = nil
	if c.err == nil && (g.seen && !gpuWorks(c.Variants()) || c.first != s.State().First) {
		c.Close()
		c.err = errGPUGone
	}
	if c.err != nil {
		g.later()
		s.Log.Info("staying on the CPU", "cause", c.err, "next_try", g.backoff)
		return
	}
	if s.worker != nil {
		s.worker.Close()
	}
	// One more failure before its first answer sends it back.
	g.problem = ""
	g.returned = time.Now()
	s.outage = outage{failures: maxFailures - 1}
	s.wrong = c.wrong
	s.detoured = ""
	if c.wrong != "" {
		s.detoured = describeDetour(c.Worker, c.wrong)
	}
	s.adopt(c.Worker)
	s.notify(slog.LevelInfo, "ready", "the GPU works again; the model runs on "+c.Variants()[0].Placement().Backend)
}

// abandon waits for a worker whose loading has been cancelled.
func (g *gpuRetry) abandon() {
	if g.trying == nil {
		return
	}
	if c := <-g.trying; c.err == nil {
		c.Close()
	}
}
