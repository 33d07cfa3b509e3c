// Package backoff spaces out retries, with jitter so that a fleet does not retry in step.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay doubles from First to Longest.
type Delay struct {
	First, Longest time.Duration
	Random         *rand.Rand // optional, for jitter that can be repeated
	current        time.Duration
}

// Next returns between half the current delay and all of it.
func (d *Delay) Next() time.Duration {
	d.current = min(max(2*d.current, d.First), d.Longest)
	if d.Random != nil {
		return d.current - time.Duration(d.Random.Int64N(int64(d.current/2+1)))
	}
	return d.current - rand.N(d.current/2+1)
}

// Reset starts again from First.
func (d *Delay) Reset() { d.current = 0 }

// Sleep waits for the next delay, and reports false if ctx ended instead.
func (d *Delay) Sleep(ctx context.Context) bool { return Sleep(ctx, d.Next()) }

// Sleep waits for the given time, and reports false if ctx ended instead.
func Sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
