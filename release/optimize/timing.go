package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const turns = 3

// timeInTurns replaces latencies that were taken minutes apart, over which a machine's speed drifts.
// It loads one candidate at a time, so it needs no more memory than measuring them did.
func (j *job) timeInTurns(ctx context.Context, timeOne func(context.Context, *Candidate) (float64, error)) error {
	ran := slices.DeleteFunc(slices.Clone(j.Candidates), func(c *Candidate) bool { return c.Dropped != "" })
	if len(ran) < 2 {
		return nil
	}
	for i, c := range slices.Repeat(ran, turns) {
		j.Progress("Timing them all in turns", i, turns*len(ran))
		latency, err := timeOne(ctx, c)
		if err != nil {
			return fmt.Errorf("time %s again: %w", c.Name, err)
		}
		if i < len(ran) || latency < c.LatencyMS {
			c.LatencyMS = latency
		}
	}
	return nil
}

// timeOf returns the lower quartile of some runs, in milliseconds. Other work on the machine only ever adds time.
func timeOf(ctx context.Context, run func() error) (float64, error) {
	const fewest, most, enough = 5, 30, 600 * time.Millisecond
	var times []time.Duration
	for start := time.Now(); len(times) < fewest || len(times) < most && time.Since(start) < enough; {
		before := time.Now()
		if err := errors.Join(run(), ctx.Err()); err != nil {
			return 0, err
		}
		times = append(times, time.Since(before))
	}
	slices.Sort(times)
	return milliseconds(times[len(times)/4]), nil
}
