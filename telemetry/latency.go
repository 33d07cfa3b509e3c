package telemetry

import (
	"sync"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
)

const (
	halfWindow       = 30 * time.Second
	relativeAccuracy = 0.01
)

// Latency keeps quantiles, to within 1%, of about the last minute before the
// latest request, so an idle model keeps its figures. The zero value is ready
// for concurrent use.
type Latency struct {
	mu      sync.Mutex
	started time.Time // of recent
	recent  *ddsketch.DDSketch
	window  *ddsketch.DDSketch // recent and the half before it
}

// Observe adds a request that ended at now.
func (l *Latency) Observe(now time.Time, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if age := now.Sub(l.started); l.recent == nil || age >= halfWindow {
		l.window = l.recent
		if l.recent == nil || age >= 2*halfWindow {
			l.window = newSketch()
		}
		l.recent, l.started = newSketch(), now
	}
	// Add refuses only values far outside a Duration's range.
	_ = l.recent.Add(float64(took))
	_ = l.window.Add(float64(took))
}

// Quantile returns the latency that the fraction q of requests stayed within,
// or zero before the first request.
func (l *Latency) Quantile(q float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window == nil {
		return 0
	}
	value, err := l.window.GetValueAtQuantile(q)
	if err != nil {
		return 0
	}
	return time.Duration(value)
}

func newSketch() *ddsketch.DDSketch {
	sketch, err := ddsketch.NewDefaultDDSketch(relativeAccuracy)
	if err != nil {
		panic(err) // the accuracy is a valid constant
	}
	return sketch
}
