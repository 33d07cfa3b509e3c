package update

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/ota"
	"edged/ota/ledger"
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
type trial struct {
	began, lastUp time.Time
	before        Health // what does not count, since the release was serving already
}

func (h Health) since(before Health) Health {
	h.Requests -= min(before.Requests, h.Requests)
	h.Errors -= min(before.Errors, h.Errors)
	h.Crashes -= min(before.Crashes, h.Crashes)
	h.Timed -= min(before.Timed, h.Timed)
	h.Late -= min(before.Late, h.Late)
	return h
}

// judgeTrials needs u.switching.
func (u *Updater) judgeTrials(ctx context.Context) {
	before := u.trials
	u.trials = map[ota.Release]*trial{}
	trials := u.ledger.Trials()
	maps.DeleteFunc(u.probations, func(r ota.Release, _ *probation) bool {
		return !slices.ContainsFunc(trials, func(a ota.Assigned) bool { return a.Release == r && !a.AnyAnswers })
	})
	for _, a := range trials {
		if u.rechecking(a.Release) {
			u.recheck(ctx, a)
			continue
		}
		health, serves := u.config.Health(a.Name, a.Digest)
		if !serves || u.blocked(a.Release) {
			continue
		}
		t := before[a.Release]
		if t == nil {
			t = &trial{began: time.Now(), lastUp: time.Now()}
		}
		u.trials[a.Release] = t
		if health.Down == "" {
			t.lastUp = time.Now()
		}
		switch cause := health.since(t.before).verdict(time.Since(t.lastUp)); {
		case cause != nil && u.whole(a.Release):
			u.giveUp(ctx, a, cause)
		case cause != nil: // the disk is to blame
			u.choose(ctx, a.Name)
		case u.suspect(ctx, a, time.Since(t.began)):
		case health.Down == "" && time.Since(t.began) >= u.config.Settings().Trial:
			u.pass(a.Release)
		}
	}
}

func (u *Updater) pass(r ota.Release) {
	u.ledger.Pass(r)
	delete(u.counted, r)
	u.config.Log.Info("the release has passed its trial", "model", r.Name, "version", r.Version)
	u.config.Announce(protocol.Update{Model: r.Name, Version: r.Version, State: protocol.Serving, Reason: "it has passed its trial"})
	u.mayCollect.Store(true)
	u.report()
	raise(u.wake)
}

// giveUp needs u.switching. It records that a release has failed and, if the device had
// switched to it, goes back to an earlier one. With none, a poor answer is better than silence.
func (u *Updater) giveUp(ctx context.Context, a ota.Assigned, cause error) {
	if j := u.jobFor(a.Release); j != nil {
		a = j.Assigned // the same release may have been assigned again, in a later rollout
	}
	failure := ledger.Failure{Assigned: a, Reason: u.inOwnWords(a.Release, cause)}
	if _, isWrong := errors.AsType[wrongAnswers](cause); isWrong {
		failure.Gate = answers.Gate
	}
	switched := u.wants(a.Release)
	u.ledger.Reject(failure)
	delete(u.counted, a.Release)
	if switched {
		u.choose(ctx, a.Name)
		u.ledger.Explain(u.outcome(failure))
	}
	failure, _ = u.ledger.Failed(a)
	u.mayCollect.Store(true)
	raise(u.wake)

	j := u.jobFor(a.Release)
	if j == nil {
		u.config.Log.Warn("update failed", "model", a.Name, "version", a.Version, "reason", failure.Reason)
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	j.rolledBack = failure.RolledBack
	j.gate = failure.Gate
	u.note(j, protocol.Failed, failure.Reason)
}

// outcome adds to a failure what has become of its model.
func (u *Updater) outcome(f ledger.Failure) ledger.Failure {
	serving := u.serving(f.Name)
	choices := u.ledger.Choices(f.Name)
	switch {
	case serving != f.Release && serving != ota.Release{}:
		f.Reason = fmt.Sprintf("rolled back to %s, because %s", serving.Version, f.Reason)
		f.RolledBack = true
	case len(choices) > 1 && u.blocked(choices[0].Release):
		back := choices[0].Release
		f.Reason += fmt.Sprintf("; %s cannot take over yet: %s", back.Version, u.inOwnWords(back, u.blockage(back)))
	case serving == f.Release:
		f.Reason += "; it still serves, since there is no earlier release to return to"
	}
	return f
}
