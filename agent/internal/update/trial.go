package update

import (
	"context"
	"fmt"
	"time"

	"edged/internal/ledger"
	"edged/internal/wire"
	"edged/ota"
)

// What ends a trial. Each needs more evidence than one accident gives.
const (
	maxCrashes   = 3
	maxDeaths    = 5 // of the daemon, which power cuts cause too
	maxDown      = 30 * time.Second
	leastErrors  = 5
	maxErrorRate = 0.05
	leastTimed   = 20

	judgeEvery = 250 * time.Millisecond
)

// Health is how a release has fared since it was loaded.
type Health struct {
	Requests, Errors uint64 // leaving out callers' mistakes
	Crashes          int    // of its worker
	Down             string // why it has no worker now
	Budget           time.Duration
	Timed, Late      uint64 // answers by its lightest variant, and those over Budget
}

// verdict says why a release must go, given how long it has been without a worker.
func (h Health) verdict(down time.Duration) error {
	switch {
	case h.Crashes >= maxCrashes:
		return fmt.Errorf("its worker crashed or hung %d times", h.Crashes)
	case down >= maxDown:
		return fmt.Errorf("it had no worker for %s: %s", maxDown, h.Down)
	case h.Errors >= leastErrors && float64(h.Errors) > maxErrorRate*float64(h.Requests):
		return fmt.Errorf("%d of %d requests failed", h.Errors, h.Requests)
	case h.Timed >= leastTimed && h.Late > h.Timed/2:
		return fmt.Errorf("%d of %d answers by its lightest variant missed the latency budget of %s", h.Late, h.Timed, h.Budget)
	}
	return nil
}

// trial is timed by the monotonic clock, so setting the date neither ends nor prolongs it.
type trial struct{ began, lastUp time.Time }

func (u *Updater) judgeTrials(ctx context.Context) {
	trials := map[ota.Release]*trial{}
	for {
		var tick <-chan time.Time
		if trials = u.judgeAll(ctx, trials); len(u.ledger.Trials()) > 0 {
			tick = time.After(judgeEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-u.wakeJudge:
		case <-tick:
		}
	}
}

// judgeAll returns the trials that go on.
func (u *Updater) judgeAll(ctx context.Context, before map[ota.Release]*trial) map[ota.Release]*trial {
	u.switching.Lock()
	defer u.switching.Unlock()
	open := map[ota.Release]*trial{}
	for _, a := range u.ledger.Trials() {
		health, serves := u.config.Health(a.Name, a.Digest)
		if !serves {
			continue
		}
		t := before[a.Release]
		if t == nil {
			t = &trial{time.Now(), time.Now()}
		}
		if open[a.Release] = t; health.Down == "" {
			t.lastUp = time.Now()
		}
		if cause := health.verdict(time.Since(t.lastUp)); cause != nil {
			u.giveUp(ctx, a, cause)
		} else if health.Down == "" && time.Since(t.began) >= u.config.Settings().Trial && u.ledger.Pass(a.Release) == nil {
			u.passed(a.Release)
		}
	}
	return open
}

func (u *Updater) passed(r ota.Release) {
	u.config.Log.Info("the release has passed its trial", "model", r.Name, "version", r.Version)
	u.config.Announce(wire.Update{Model: r.Name, Version: r.Version, State: wire.Serving, Reason: "it has passed its trial"})
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changed()
}

// giveUp needs u.switching. It records that a release has failed and, unless another
// serves, goes back to an earlier one. With none, a poor answer is better than silence.
func (u *Updater) giveUp(ctx context.Context, a ota.Assigned, cause error) {
	j := u.jobFor(a.Release)
	if j != nil {
		a = j.Assigned // the same release may have been assigned again, in a later rollout
	}
	failure := ledger.Failure{Assigned: a, Reason: u.inOwnWords(a.Release, cause)}
	reject := func(instead ota.Release) {
		if err := u.ledger.Reject(failure, instead); err != nil {
			u.config.Log.Error("cannot record a release's failure", "error", err)
		}
	}
	current := u.serving(a.Name)
	if current != (ota.Release{}) && current != a.Release {
		reject(current)
	} else if back, found := u.ledger.Fallback(a.Release); !found {
		if current == a.Release {
			failure.Reason += "; it still serves, since there is no earlier release to return to"
		}
		reject(a.Release)
	} else {
		why := failure.Reason
		failure.Reason, failure.RolledBack = fmt.Sprintf("rolled back to %s, because %s", back.Version, why), true
		err := u.load(ctx, back, func() error {
			reject(back)
			return nil
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			failure.Reason = fmt.Sprintf("%s; %s cannot take over yet: %s", why, back.Version, u.inOwnWords(back, err))
			failure.RolledBack = false
			reject(back)
			raise(u.wakeRestorer)
		}
	}
	if j == nil {
		u.config.Log.Warn("update failed", "model", a.Name, "version", a.Version, "reason", failure.Reason)
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	j.rolledBack = failure.RolledBack
	u.note(j, wire.Failed, failure.Reason)
}
