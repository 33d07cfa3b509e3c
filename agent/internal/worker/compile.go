package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"edged/engine"
)

// These are variables so that tests need not wait as long.
var (
	// compilePatience is how long callers wait for the driver's compiler before the CPU is made ready to stand in.
	compilePatience = 2 * time.Second
	// longestCompile bounds the time in which a driver finishes no kernel. Real ones have taken two minutes over one.
	longestCompile = 5 * time.Minute
)

var (
	errEndlessCompile = errors.New("the GPU's driver is stuck in its compiler")
	// errRelieved ends the wait for a run that is still compiling, since another worker can answer.
	errRelieved = errors.New("another worker stands in")
)

// compileClock is a worker's account of its driver's compiler during one call.
type compileClock struct {
	mu       sync.Mutex
	underWay int
	counted  time.Duration // up to since
	since    time.Time     // of the latest progress, or of when the compiler or the call began
}

func (c *compileClock) observe(finished bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	switch {
	case finished:
		c.counted += now.Sub(c.since)
		c.since = now
		c.underWay--
	case c.underWay == 0:
		c.since = now
		c.underWay++
	default:
		c.underWay++
	}
}

func (c *compileClock) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counted = 0
	if c.underWay > 0 {
		c.since = time.Now()
	}
}

// read returns how long at least one compile has been under way, and how much of that is since one last finished.
func (c *compileClock) read() (compiling, stalled time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay > 0 {
		stalled = time.Since(c.since)
	}
	return c.counted + stalled, stalled
}

func (c *compileClock) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.underWay > 0
}

// heedCompiling decides, at a heartbeat, whether the daemon goes on waiting for the driver's compiler.
func (p *process) heedCompiling(beat reply) error {
	if beat.Stalled > longestCompile {
		return fmt.Errorf("%w, which has finished no kernel in %s", errEndlessCompile, longestCompile)
	}
	if beat.Stalled == 0 || beat.Compiling < compilePatience {
		return nil
	}
	p.onlooker.delayed()
	if p.running != nil && p.relieved != nil && p.relieved() {
		return errRelieved
	}
	return nil
}

// finishCompiling waits for the end of a run that was relieved. An error means that the worker is unfit to serve again.
func (p *process) finishCompiling(ctx context.Context) error {
	p.memory.askToStop(p.runs)
	r, err := p.call(ctx, nil, maxSilence, newShapeDeadline)
	p.mayTrim = p.mayTrim || r.MayTrim
	// The request's own failings are for the worker that answers it to report. Its inputs may also be gone by now.
	if errors.Is(err, engine.ErrInterrupted) || errors.Is(err, engine.ErrInput) || errors.Is(err, errors.ErrUnsupported) || tooLarge(err) {
		return nil
	}
	return err
}
