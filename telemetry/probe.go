package telemetry

import (
	"sync"
	"time"
)

const (
	readPatience = 100 * time.Millisecond
	staleAfter   = 3 * time.Second // a failed read repeats the last good one this long
)

// probe is a sensor that may block in the kernel, whatever the flags it was opened with.
type probe struct {
	read func() (float64, bool)

	mu      sync.Mutex
	reading bool
	value   float64
	at      time.Time
}

// latest returns the newest value, unless it is stale.
func (p *probe) latest(now time.Time) (float64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.value, !p.at.IsZero() && now.Sub(p.at) <= staleAfter
}

// sample reads each probe on its own goroutine. One that is still stuck is not asked again.
func sample(now time.Time, probes []*probe) {
	done := make(chan struct{}, len(probes))
	waiting := 0
	for _, p := range probes {
		p.mu.Lock()
		stuck := p.reading
		p.reading = true
		p.mu.Unlock()
		if stuck {
			continue
		}
		waiting++
		go func() {
			value, ok := p.read()
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.reading = false; ok {
				p.value, p.at = value, now
			}
			done <- struct{}{}
		}()
	}
	timeout := time.After(readPatience)
	for range waiting {
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
