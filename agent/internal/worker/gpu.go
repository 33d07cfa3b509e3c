package worker

import (
	"errors"
	"log/slog"
	"time"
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
	retry    <-chan time.Time // until it fires, no worker is loaded beside the one that serves
	losses   int              // of workers on it, since one lasted
}

// countLoss takes no notice of the answers between losses, since a GPU may fail on only some work.
func (g *gpuRetry) countLoss(workerLived time.Duration) {
	if workerLived >= gpuProvenAfter {
		g.losses = 0
	}
	g.losses++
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
