package coordinator

import (
	"context"
	"sync"
	"time"

	"edged/fleet/internal/gate"
	"edged/fleet/internal/rollout"
	"edged/internal/protocol"
)

// Reports move rollouts on at most this often, and less often when a step takes long.
const stepGap = 50 * time.Millisecond

// Run moves rollouts on, notices silence and saves reports, until ctx ends.
func (c *Coordinator) Run(ctx context.Context) {
	var work sync.WaitGroup
	// Each chore has its own goroutine, so that a slow database holds up only those that need it.
	for _, chore := range []func(context.Context){c.checkPresence, c.step, c.judge, c.devices.SaveDue} {
		work.Go(func() { eachSecond(ctx, chore) })
	}
	c.followReports(ctx)
	work.Wait()
	c.devices.SaveAll(ctx)
}

// Tick does once, on the caller's goroutine, what Run does each second. A simulation calls it in place of Run.
func (c *Coordinator) Tick(ctx context.Context) {
	c.checkPresence(ctx)
	c.step(ctx)
	c.judge(ctx)
	c.devices.SaveDue(ctx)
}

func eachSecond(ctx context.Context, chore func(context.Context)) {
	ticks := time.Tick(time.Second)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticks:
			chore(ctx)
		}
	}
}

func (c *Coordinator) followReports(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-c.devices.Changed():
			began := time.Now()
			c.step(ctx)
			time.Sleep(min(stepGap+10*time.Since(began), time.Second))
		}
	}
}

func (c *Coordinator) checkPresence(context.Context) {
	c.devices.ExpireSilent()
	c.dispatcher.resend()
}

func (c *Coordinator) step(context.Context) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	s := c.begin()
	_ = c.commit(rollout.Step(s.state, s.fleet, s.time)) // it logs a failure, and the next step decides again
}

// judge runs the gates on each soaking wave that is due a look. Decisions go on while it reads the samples.
func (c *Coordinator) judge(ctx context.Context) {
	s := c.dispatcher.snapshot()
	for _, review := range rollout.DueReviews(s.state, s.fleet, s.time) {
		samples, err := c.readSamples(ctx, review.Queries)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.log.Error("cannot read the figures for a rollout's gates, so it waits", "id", review.Rollout, "error", err)
			continue
		}
		c.conclude(review, review.Judge(samples))
	}
}

func (c *Coordinator) readSamples(ctx context.Context, queries []rollout.Query) (map[rollout.Query][]protocol.Sample, error) {
	samples := map[rollout.Query][]protocol.Sample{}
	for _, q := range queries {
		answer, err := c.history(ctx, q.Device, q.From, q.To)
		if err != nil {
			return nil, err
		}
		samples[q] = answer
	}
	return samples, nil
}

func (c *Coordinator) conclude(review rollout.Review, result gate.Result) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	s := c.begin()
	_ = c.commit(rollout.Conclude(s.state, s.fleet, review, result, s.time)) // it logs a failure, and the wave stays due a look
}
