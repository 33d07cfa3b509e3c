package schedule

import (
	"slices"
	"sync"
	"time"
)

// Turn is a job's hold on the worker. It lasts until the function that was given it returns.
type Turn struct {
	scheduler *Scheduler
	variant   int
}

// Timing is how long a run took.
type Timing struct {
	Took time.Duration
	// Alone is about what it would have taken with no other model running.
	Alone time.Duration
}

// Measure does one run of a model. The governor is shown its time, and under pacing later jobs rest for it.
func (t Turn) Measure(run func()) Timing {
	t.scheduler.clock.begin(t.variant)
	defer t.scheduler.clock.end()
	return t.scheduler.device.measure(run)
}

// FewThreads reports whether the governor wants the CPU back end to halve its threads.
func (t Turn) FewThreads() bool { return t.scheduler.device.fewThreads.Load() }

// TakeBusy returns how long each variant has run since the last call, the run in progress included.
func (s *Scheduler) TakeBusy() []time.Duration { return s.clock.take() }

// Running is the age of the run in progress, or zero.
func (s *Scheduler) Running() time.Duration { return s.clock.running() }

// clock adds up how long each variant runs.
type clock struct {
	mu      sync.Mutex
	busy    []time.Duration
	variant int
	began   time.Time // zero while nothing runs
	counted time.Time
}

func (c *clock) begin(variant int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.variant = variant
	c.began = time.Now()
	c.counted = c.began
}

func (c *clock) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	c.began = time.Time{}
}

func (c *clock) count() {
	if c.began.IsZero() {
		return
	}
	now := time.Now()
	c.busy[c.variant] += now.Sub(c.counted)
	c.counted = now
}

func (c *clock) take() []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	defer clear(c.busy)
	return slices.Clone(c.busy)
}

func (c *clock) running() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.IsZero() {
		return 0
	}
	return time.Since(c.began)
}
