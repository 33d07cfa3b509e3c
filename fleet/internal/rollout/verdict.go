package rollout

import (
	"cmp"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

const (
	// The gates read this many devices of a wave, and as many without the change.
	maxCompared = 48
	// The figures from before cover as long as the soak, within these bounds.
	leastBaseline, mostBaseline = time.Minute, time.Hour
	// The gates look this many times in a soak, and at least once in the longest gap.
	looksPerSoak = 5
	longestGap   = 5 * time.Minute
	// In a default soak they also look this many times for whether it can end.
	interimLooks = 60
)

// Review is one look of the gates at a soaking wave. The caller reads the samples that it names, has it Judge
// them, and gives the result to Conclude.
type Review struct {
	Rollout int64
	Queries []Query

	soakBegan time.Time
	limits    gate.Limits
	look      gate.Look
	// unsound lists the versions that make no baseline while there is another: this one, and those that were withdrawn.
	unsound  []string
	verdict  api.Verdict // without its findings
	canaries []compared
	controls []compared
}

// Query names the samples of a device that end within a stretch of time.
type Query struct {
	Device   string
	From, To time.Time
}

// compared is a canary or a control.
type compared struct {
	class         string
	limitC        *float64
	before, after Query
	version       string // that the figures after the change must come from, if any
}

// DueReviews returns a Review for each soaking wave that the gates should look at now.
func DueReviews(s State, fleet Fleet, now time.Time) []Review {
	var due []Review
	for _, ro := range s.rollouts {
		if !fleet.Reception.Linked() || !ro.dueForReview(now) {
			continue
		}
		canaries := ro.bestToCompare(filter(fleet.Devices, ro.isCanary), now)
		late := slices.ContainsFunc(canaries, func(d Device) bool { return fleet.awaitsSamples(d, now) })
		if len(canaries) > 0 && !late {
			due = append(due, ro.review(s.trackOf(ro), canaries, ro.controls(fleet, now), now))
		}
	}
	return due
}

func (ro *rollout) dueForReview(now time.Time) bool {
	if !ro.live() || ro.SoakBegan.IsZero() {
		return false
	}
	sinceLast := now.Sub(later(ro.looked.at, ro.SoakBegan))
	mayEnd := ro.EndsEarly && now.Before(ro.SoakBegan.Add(ro.soak))
	return ro.dueForFullLook(now) || mayEnd && sinceLast >= ro.soak/interimLooks
}

// dueForFullLook reports whether the soak's end, or one of the set times at which any gate may fail, has come since the last look.
func (ro *rollout) dueForFullLook(now time.Time) bool {
	last := later(ro.looked.at, ro.SoakBegan).Sub(ro.SoakBegan)
	elapsed := now.Sub(ro.SoakBegan)
	gap := max(min(ro.soak/looksPerSoak, longestGap), 1)
	return last < ro.soak && elapsed >= ro.soak || elapsed/gap > last/gap
}

// awaitsSamples reports whether d has yet to find the controller again, or to be asked for the samples that it kept meanwhile.
func (f Fleet) awaitsSamples(d Device, now time.Time) bool {
	uninvited := d.Online && d.Status.Spool != nil && !d.Status.Spool.Invited
	return f.Reception.Awaits(d.Device, now) || uninvited && !f.Reception.Settled(now)
}

// isCanary reports whether d is in the current wave, and has been seen to serve the change.
func (ro *rollout) isCanary(d Device) bool {
	m, isMember := ro.members[d.ID]
	return isMember && m.Wave == ro.Wave && !m.Since.IsZero()
}

// controls picks devices without the change, as like the canaries as there are enough of.
func (ro *rollout) controls(fleet Fleet, now time.Time) []Device {
	model := ro.subject()
	canaryClasses := map[string]bool{}
	var controls []Device
	for _, d := range fleet.Devices {
		if ro.isCanary(d) {
			canaryClasses[d.Class()] = true
		}
		unchanged := !ro.hasMember(d) && d.Online && !d.has(ro)
		if unchanged && (model == "" || d.IsBusy(model, now) || ro.matches(d)) {
			controls = append(controls, d)
		}
	}
	sameHardware := filter(controls, func(d Device) bool { return canaryClasses[d.Class()] })
	if len(sameHardware) >= leastCanaries {
		controls = sameHardware
	}
	// Devices that the selector also picks are the likeliest to share the canaries' weather.
	nearby := filter(controls, ro.matches)
	if len(nearby) >= leastCanaries {
		controls = nearby
	}
	return ro.bestToCompare(controls, now)
}

func (ro *rollout) review(t track, canaries, controls []Device, now time.Time) Review {
	baseline := min(max(ro.soak, leastBaseline), mostBaseline)
	r := Review{Rollout: ro.ID, soakBegan: ro.SoakBegan, limits: ro.limits, verdict: api.Verdict{Wave: ro.Wave + 1, Model: ro.subject(),
		From: ro.WaveBegan.Add(-baseline), Changed: ro.WaveBegan, To: now, Canaries: []string{}, Controls: []string{}}}
	r.look = gate.Look{Elapsed: now.Sub(ro.SoakBegan), Soak: ro.soak, MayEndEarly: ro.EndsEarly, Interim: !ro.dueForFullLook(now), First: ro.Wave == 0}
	versioned := ro.Kind == api.KindRelease && ro.subject() != ""
	if versioned {
		r.unsound = t.unsoundVersions(ro)
	}
	since := later(ro.SoakBegan, now.Add(-ro.soak))
	for _, d := range canaries {
		switched := ro.members[d.ID].Since
		until := ro.WaveBegan
		if versioned { // the earlier release served until the switch, and the sample after that has its last requests
			until = switched.Add(d.Patience())
		}
		canary := r.query(d, until, later(since, switched))
		if versioned {
			canary.version = ro.Version
		}
		r.canaries = append(r.canaries, canary)
		r.verdict.Canaries = append(r.verdict.Canaries, d.ID)
	}
	for _, d := range controls {
		r.controls = append(r.controls, r.query(d, ro.WaveBegan, since))
		r.verdict.Controls = append(r.verdict.Controls, d.ID)
	}
	return r
}

// unsoundVersions lists ro's version first, and then those whose latest rollout was withdrawn.
func (t track) unsoundVersions(ro *rollout) []string {
	unsound := []string{ro.Version}
	seen := map[string]bool{ro.Version: true}
	for _, other := range t.rollouts {
		if other.withdrawn() && !seen[other.Version] {
			unsound = append(unsound, other.Version)
		}
		seen[other.Version] = true
	}
	return unsound
}

// query asks for a device's samples from before the wave until one time, and from another onwards.
func (r *Review) query(d Device, until, since time.Time) compared {
	before := Query{Device: d.ID, From: r.verdict.From, To: until}
	after := Query{Device: d.ID, From: since, To: r.verdict.To}
	r.Queries = append(r.Queries, before, after)
	return compared{class: d.Class(), limitC: d.Status.LimitC, before: before, after: after}
}

// Judge runs the gates over the samples that answer the review's queries.
func (r Review) Judge(samples map[Query][]protocol.Sample) gate.Result {
	return gate.Judge(r.limits, r.look, r.subjects(r.canaries, samples), r.subjects(r.controls, samples))
}

func (r Review) subjects(devices []compared, samples map[Query][]protocol.Sample) []gate.Subject {
	var subjects []gate.Subject
	for _, d := range devices {
		after := samples[d.after]
		if d.version == "" { // a sample that began before the change cannot be told apart by its version
			after = filter(after, func(s protocol.Sample) bool { return s.TimeMs-s.SpanMs >= d.after.From.UnixMilli() })
		}
		model := cmp.Or(r.verdict.Model, gate.Busiest(after))
		subjects = append(subjects, gate.Subject{Class: d.class, LimitC: d.limitC,
			Before: r.baseline(samples[d.before], model), After: gate.Sum(after, model, d.version)})
	}
	return subjects
}

// baseline sums the one release that a model's new release replaces. An earlier try that was halted would hide its own faults.
func (r Review) baseline(samples []protocol.Sample, model string) gate.Figures {
	if len(r.unsound) == 0 {
		return gate.Sum(samples, model, "")
	}
	version := cmp.Or(gate.LastVersion(samples, model, r.unsound), gate.LastVersion(samples, model, r.unsound[:1]))
	if version == "" { // it had no other, so only its temperature is of use
		return gate.Baseline(samples, "", "", r.verdict.Changed)
	}
	return gate.Baseline(samples, model, version, r.verdict.Changed)
}

// Conclude records a review's findings as the rollout's verdict, halts it if a gate has failed, and takes a Step.
// Findings on a soak that has since ended or begun anew are dropped.
func Conclude(s State, fleet Fleet, r Review, result gate.Result, now time.Time) Decision {
	dr := newDraft(s, fleet, now)
	ro := dr.edit(r.Rollout)
	if !ro.live() || !ro.SoakBegan.Equal(r.soakBegan) {
		return dr.finish()
	}
	verdict := r.verdict
	verdict.Findings = result.Findings
	// A last wave that passes has nobody to be compared with, so the wave before it is the better record.
	if result.Failure != nil || len(verdict.Controls) > 0 || ro.Verdict == nil || len(ro.Verdict.Controls) == 0 {
		ro.Verdict = &verdict
	}
	ro.looked = lastLook{at: verdict.To, enough: r.look.Final(), thin: result.Thin}
	if ro.EndsEarly {
		ro.looked.awaits = result.Awaits
		ro.looked.enough = ro.looked.enough || len(result.Awaits) == 0
	}
	if ro.looked.enough {
		ro.notePassed(result.Findings)
	}
	dr.save(ro)
	if result.Failure != nil {
		dr.halt(ro, result.Failure.Gate, result.Failure.Reason)
		dr.expectAssignments()
	}
	dr.advance()
	return dr.finish()
}
