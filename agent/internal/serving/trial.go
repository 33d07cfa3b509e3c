package serving

import (
	"sync/atomic"
	"time"
)

// Health is the evidence on which a release's trial is judged.
type Health struct {
	Requests, Errors uint64
	Crashes          int
	Down             string
	Budget           time.Duration
	Timed, Late      uint64
}

// punctuality counts only the lightest variant's answers: until then, the governor has a remedy.
type punctuality struct{ timed, late atomic.Uint64 }

func (r *release) timeAnswer(variant int, late bool) {
	if r.LatencyBudget == 0 || variant != len(r.variants)-1 {
		return
	}
	if r.workers.State().Interim { // the release is not yet where it will stay
		return
	}
	r.punctuality.timed.Add(1)
	if late {
		r.punctuality.late.Add(1)
	}
}

// Health describes the release with this digest, if it serves.
func (r *Registry) Health(name, digest string) (Health, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	release := r.releases[name]
	if release == nil || release.source.Digest != digest {
		return Health{}, false
	}
	m := release.describe(r.pin(name))
	health := Health{Requests: m.Requests, Errors: m.Errors, Crashes: int(m.Restarts), Budget: release.LatencyBudget,
		Timed: release.punctuality.timed.Load(), Late: release.punctuality.late.Load()}
	if !m.Ready {
		health.Down = m.Problem
	}
	return health, true
}
