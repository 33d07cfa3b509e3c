package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/ota"
	"edged/release/shadow"
)

const (
	// leastRecheck is how long the earlier release has to answer enough for a comparison.
	leastRecheck = time.Minute
	// After maxRechecks that clear a release, its scene is too restless to judge it by.
	maxRechecks = 3
	// A harm of fewer standard errors than this may be a lull in the scene, which a trial looks for many times over. It must show twice.
	beyondDoubt = 8
)

// Shadowing asks for a release's shadow runs. Its functions are as in serving.Shadow.
type Shadowing struct {
	Release
	Begins  func()
	Overdue func(elapsed time.Duration, promising bool) bool
}

// wrongAnswers fails a release that runs, for what it answers.
type wrongAnswers struct{ error }

func (u *Updater) wrongAnswers(harm string) error {
	if u.config.Settings().Discreet {
		harm = "its answers differ too much from those of the release before it, and telemetry.answers = false keeps the figures on the device"
	}
	return wrongAnswers{errors.New(harm)}
}

// probation compares a release's answers with those from before the switch, where shadow runs have not settled the matter.
//
// A scene may go dark just as a release arrives. So harm only makes the device go back to the earlier
// release for a while, which also restores its callers' answers. The harm is the release's if it ends then.
type probation struct {
	earlier  string // the version that gave before
	before   []answers.Summary
	rechecks int
	shown    *answers.Harm // that the last recheck bore out

	// These are set during a recheck.
	harm  *answers.Harm
	after []answers.Summary
	until time.Time
}

// judgesAnswers reports whether a job's release is to be compared with the one that serves.
// Nothing stands in the way of going back, or of leaving a release that was withdrawn or has failed.
func (u *Updater) judgesAnswers(j *job) bool {
	serving, held := u.ledger.Holds(u.serving(j.Name))
	goesBack := j.Order != 0 && j.Order < serving.Order
	return held && !serving.Void && !goesBack && serving.Release != j.Release && !j.AnyAnswers && u.config.Settings().Trial > 0
}

// shadow needs u.staging. It reports whether the job goes on to its switch, and with how many shadow runs that cleared it.
func (u *Updater) shadow(ctx context.Context, j *job) (passedRuns int, goesOn bool) {
	entry, held := u.ledger.Holds(j.Release)
	if u.config.Shadow == nil || !u.judgesAnswers(j) || held && !entry.Void {
		return 0, true
	}
	comparing, abandon := context.WithCancel(ctx)
	defer abandon()
	u.mu.Lock()
	j.abandon = abandon
	u.mu.Unlock()
	if !u.current(j) {
		return 0, false
	}
	begins := func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		j.comparing = true
		u.note(j, protocol.Activating, "comparing its answers with those of the release that serves")
	}
	overdue := func(elapsed time.Duration, promising bool) bool {
		mayGoOn := shadow.Verdict{Promising: promising && !u.othersWait(j)}
		return mayGoOn.Overdue(elapsed, min(shadow.Limit, u.config.Settings().Trial))
	}
	verdict, runs, err := u.config.Shadow(comparing, Shadowing{u.locate(j.Release), begins, overdue})
	u.mu.Lock()
	j.comparing = false
	u.mu.Unlock()

	log := u.config.Log.With("model", j.Name, "version", j.Version, "runs", runs)
	switch {
	case ctx.Err() != nil:
		u.set(j, protocol.Delayed, errStopping)
		return 0, false
	case !u.current(j):
		return 0, false
	case verdict.Harm != "" && u.store.Verify(j.Release) == nil:
		u.switching.Lock()
		defer u.switching.Unlock()
		u.giveUp(ctx, j.Assigned, u.wrongAnswers(verdict.Harm))
		return 0, false
	case verdict.Passed:
		log.Info("the release has passed its shadow runs")
		return runs, true
	}
	log.Info("no shadow runs settle the release's answers, so its trial compares summaries", "because", err)
	return 0, true
}

// othersWait reports whether a job holds another up.
func (u *Updater) othersWait(j *job) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.ContainsFunc(u.jobs, func(other *job) bool { return other != j && !other.finished() })
}

// probationFor is called just before the switch. It is nil if there is nothing to compare with.
func (u *Updater) probationFor(j *job) *probation {
	before := u.config.Answers(j.Name)
	if !answers.Enough(before) || !u.judgesAnswers(j) {
		return nil
	}
	return &probation{earlier: u.serving(j.Name).Version, before: before}
}

// suspect needs u.switching. It starts a recheck if the answers of a release that has served so long show harm, and reports that.
func (u *Updater) suspect(ctx context.Context, a ota.Assigned, served time.Duration) bool {
	p := u.probations[a.Release]
	if p == nil || p.rechecks == maxRechecks {
		return false
	}
	p.after = u.config.Answers(a.Name)
	p.harm = answers.Proven(p.before, p.after)
	if p.harm == nil {
		return false
	}
	p.rechecks++
	p.until = time.Now().Add(max(leastRecheck, 3*served))
	u.showRecheck(a.Release, fmt.Sprintf("its answers are unlike those of version %s, which serves for a moment to show whether the scene has changed", p.earlier))
	u.choose(ctx, a.Name)
	return true
}

// rechecking needs u.switching. It reports whether a release stands aside for the one before it.
func (u *Updater) rechecking(r ota.Release) bool {
	p := u.probations[r]
	return p != nil && p.harm != nil
}

// recheck needs u.switching. It fails the release once the earlier one answers as it used to, and gives it back its turn if not.
func (u *Updater) recheck(ctx context.Context, a ota.Assigned) {
	p := u.probations[a.Release]
	var again []answers.Summary
	if u.serving(a.Name) != a.Release {
		again = u.config.Answers(a.Name)
	}
	// The same time on both sides gives the scene the same chance to change by itself.
	if len(again) < len(p.after) && time.Now().Before(p.until) {
		return
	}
	harm := answers.Proven(again, p.after)
	borneOut := harm.Same(p.harm)
	if borneOut && (harm.Same(p.shown) || p.harm.Certainty(p.before, p.after) >= beyondDoubt) && u.whole(a.Release) {
		cause := fmt.Sprintf("it %s: %s, and came back to %s%s when version %s served again",
			p.harm.Name(), p.harm.Change(), answers.Round(harm.Before), harm.Unit, p.earlier)
		delete(u.probations, a.Release)
		u.showRecheck(a.Release, "")
		u.giveUp(ctx, a, u.wrongAnswers(cause))
		return
	}
	p.shown = nil
	if borneOut {
		p.shown = harm
	} else if answers.Enough(again) { // the scene has changed
		p.before = again
	}
	p.harm = nil
	u.choose(ctx, a.Name)
	u.showRecheck(a.Release, "")
}

// showRecheck gives the words for a recheck in progress, or none at its end.
func (u *Updater) showRecheck(r ota.Release, reason string) {
	j := u.jobFor(r)
	if j == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	j.recheck = reason
	if reason != "" {
		u.config.Log.Warn(reason, "model", r.Name, "version", r.Version)
		u.config.Announce(u.describe(j))
	}
	u.changed()
}
