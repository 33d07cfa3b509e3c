package telemetry

import (
	"sync"
	"time"

	"edged/internal/protocol"
)

const halfWindow = 30 * time.Second

// Latency keeps quantiles, to within 1%, of about the last minute before the
// latest request, so an idle model keeps its figures. The zero value is ready
// for concurrent use.
type Latency struct {
	mu      sync.Mutex
	started time.Time // of recent
	recent  protocol.Sketch
	window  protocol.Sketch // recent and the half before it
}

// Observe adds a request that ended at now.
func (l *Latency) Observe(now time.Time, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	age := now.Sub(l.started)
	if age >= 2*halfWindow {
		l.recent = nil
	}
	if age >= halfWindow {
		l.window = l.recent
		l.recent = nil
		l.started = now
	}
	l.recent.Add(took, 1)
	l.window.Add(took, 1)
}

// Quantile returns the latency that the fraction q of requests stayed within,
// or zero before the first request.
func (l *Latency) Quantile(q float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Duration(l.window.QuantileMs(q) * float64(time.Millisecond))
}
