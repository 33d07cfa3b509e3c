package worker

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/engine"
)

const (
	// A paced request looks this often whether the duty has risen.
	paceSlice = 100 * time.Millisecond
	// However long a run was, the next waits no longer than this.
	longestRest = 3 * time.Second
)

// Pacer keeps all the workers of a device to a share of the time. The zero value, like a nil one, does not pace.
type Pacer struct {
	FewThreads atomic.Bool // halves the threads of the CPU back end

	share share

	mu   sync.Mutex
	duty float64       // zero when not pacing
	owed time.Duration // of running, which the passing of time pays off at the duty
	at   time.Time
}

// SetDuty sets that share. A duty of 1 ends the pacing.
func (p *Pacer) SetDuty(duty float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settle()
	if p.duty = duty; duty >= 1 {
		p.duty, p.owed = 0, 0
	}
}

func (p *Pacer) settle() {
	now := time.Now()
	most := time.Duration(p.duty * float64(longestRest))
	p.owed, p.at = max(min(p.owed, most)-time.Duration(p.duty*float64(now.Sub(p.at))), 0), now
}

// Wait is how long the next run must wait.
func (p *Pacer) Wait() time.Duration {
	wait, _ := p.Stretch(0)
	return wait
}

// Stretch is how long it would take to get through that much running, and whether pacing is why.
func (p *Pacer) Stretch(running time.Duration) (_ time.Duration, pacing bool) {
	if p == nil {
		return running, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.duty == 0 {
		return running, false
	}
	p.settle()
	return time.Duration(float64(p.owed+running) / p.duty), true
}

func (p *Pacer) charge(ran time.Duration) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.duty > 0 {
		p.settle()
		p.owed += time.Duration((1 - p.duty) * float64(ran)) // the run's own time has paid its share
	}
}

func limitThreads(few bool) {
	if few {
		engine.LimitThreads(max(runtime.GOMAXPROCS(0)/2, 1))
	} else {
		engine.LimitThreads(0)
	}
}

// clock adds up how long each variant runs.
type clock struct {
	mu             sync.Mutex
	busy           []time.Duration
	variant        int
	began, counted time.Time // zero while nothing runs
}

func (c *clock) begin(variant int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.variant, c.began = variant, time.Now()
	c.counted = c.began
}

func (c *clock) end() (took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	took, c.began = c.counted.Sub(c.began), time.Time{}
	return took
}

func (c *clock) count() {
	if now := time.Now(); !c.began.IsZero() {
		c.busy[c.variant] += now.Sub(c.counted)
		c.counted = now
	}
}

// TakeBusy returns how long each variant has run since the last call, the run in progress included.
func (s *Supervisor) TakeBusy() []time.Duration {
	c := &s.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	defer clear(c.busy)
	return slices.Clone(c.busy)
}

// Running is the age of the run in progress, or zero.
func (s *Supervisor) Running() time.Duration {
	c := &s.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.IsZero() {
		return 0
	}
	return time.Since(c.began)
}
