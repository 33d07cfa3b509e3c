package schedule

import (
	"context"
	"sync"
	"time"
)

// gate lets a set number of jobs in at once, and has the others wait in a queue.
type gate struct {
	pacer *pacer // nil if its jobs are not paced

	mu    sync.Mutex
	free  int
	queue queue
	timer *time.Timer // for a queue whose jobs may not go yet
}

// verdict ends a job's wait.
type verdict struct {
	// group is the job that is let in, and the steps that go with it. Those wait on, for its word.
	group []*entry
	err   error
}

func newGate(places int, budget time.Duration, pacer *pacer) *gate {
	return &gate{pacer: pacer, free: places, queue: newQueue(budget)}
}

// enter waits for a place, which the caller must leave. A step of a batch also gets the steps that go with it, each
// of which it owes a verdict. A step that went with another returns that verdict's error, and has no place.
func (g *gate) enter(ctx context.Context, job Job, seat *seat) (others []*entry, _ error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	e := g.join(job, seat)
	if e == nil {
		return nil, nil
	}
	var v verdict
	select {
	case v = <-e.verdict:
	case <-ctx.Done():
		if g.withdraw(e) {
			return nil, context.Cause(ctx)
		}
		v = <-e.verdict
	}
	if v.err != nil {
		return nil, v.err
	}
	return v.group[1:], nil
}

// join returns nil if the job has a place already, which costs an uncontended job no allocation.
func (g *gate) join(job Job, seat *seat) *entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	seat.arrive()
	uncontended := g.free > 0 && len(g.queue.waiting) == 0
	if uncontended && seat.gatheringFor(now) == 0 && g.pacer.pace().holds(job) == 0 {
		g.free--
		return nil
	}
	e := &entry{Job: job, seat: seat, verdict: make(chan verdict, 1)}
	superseded := g.queue.add(e, now)
	if superseded != nil {
		superseded.verdict <- verdict{err: ErrSuperseded}
	}
	g.dispatch()
	return e
}

// withdraw reports whether the job was still waiting.
func (g *gate) withdraw(e *entry) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.dispatch()
	return g.queue.remove(e)
}

func (g *gate) leave() {
	g.change(func() { g.free++ })
}

// change makes a change under the lock, and lets in whatever may then go.
func (g *gate) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
	g.dispatch()
}

// dispatch needs the lock.
func (g *gate) dispatch() {
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
	for g.free > 0 && len(g.queue.waiting) > 0 {
		going, askIn := g.queue.next(time.Now(), g.pacer.pace())
		if going == nil {
			g.timer = time.AfterFunc(askIn, func() { g.change(func() {}) })
			return
		}
		g.free--
		going[0].verdict <- verdict{group: going}
	}
}
