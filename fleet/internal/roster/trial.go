package roster

import (
	"cmp"
	"context"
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
)

// hearing is one look at a wave. It is set up and concluded under the roster's lock, and read without it.
type hearing struct {
	ro        *rollout
	soakBegan time.Time
	limits    gate.Limits
	version   string // that the canaries' figures must come from, if any
	api.Trial
	canaries, controls []witness
}

type witness struct {
	id, class string
	limitC    *float64
	since     time.Time
}

// judge runs the gates on each soaking wave that is due a look.
func (r *Roster) judge(ctx context.Context) {
	for _, h := range r.hearings() {
		canaries, err := r.subjects(ctx, h, h.canaries, h.version)
		controls, controlsErr := r.subjects(ctx, h, h.controls, "")
		if err := cmp.Or(err, controlsErr); err != nil {
			if ctx.Err() == nil {
				r.log.Error("cannot read the figures for a rollout's gates, so it waits", "id", h.ro.ID, "error", err)
			}
			continue
		}
		h.Findings = gate.Judge(h.limits, canaries, controls)
		r.conclude(h)
	}
}

func (r *Roster) hearings() (due []hearing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noticePause()
	for _, ro := range r.rollouts {
		if !ro.live() || ro.SoakBegan.IsZero() || r.linked.IsZero() {
			continue
		}
		ends, last := ro.SoakBegan.Add(ro.soak), later(ro.judged, ro.SoakBegan)
		if time.Since(last) < min(ro.soak/looksPerSoak, longestGap) && (time.Now().Before(ends) || !last.Before(ends)) {
			continue
		}
		// Canaries that have yet to find the controller again have not sent their figures either.
		if h := r.convene(ro); len(h.canaries) > 0 && !slices.ContainsFunc(h.canaries, func(w witness) bool { return r.behind(r.devices[w.id]) }) {
			due = append(due, h)
		}
	}
	return due
}

func (r *Roster) behind(d *device) bool {
	return r.awaited(d) || !r.settled() && d.online && d.Status.Spool != nil && !d.Status.Spool.Invited
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *Roster) convene(ro *rollout) hearing {
	now := time.Now()
	h := hearing{ro: ro, soakBegan: ro.SoakBegan, limits: ro.limits, Trial: api.Trial{Wave: ro.Wave + 1, Model: ro.subject(),
		From: ro.WaveBegan.Add(-min(max(ro.soak, leastBaseline), mostBaseline)), Changed: ro.WaveBegan, To: now, Canaries: []string{}, Controls: []string{}}}
	if ro.Kind == api.KindRelease && h.Model != "" {
		h.version = ro.Version
	}
	var canaries, controls []*device
	classes := map[string]bool{}
	for _, d := range r.byName {
		if m, isMember := ro.members[d.ID]; isMember && m.Wave == ro.Wave && !m.Since.IsZero() {
			canaries, classes[d.class()] = append(canaries, d), true
		} else if !isMember && d.online && !d.has(ro) && (h.Model == "" || d.isBusy(h.Model) || ro.matches(d)) {
			controls = append(controls, d)
		}
	}
	if like := slices.DeleteFunc(slices.Clone(controls), func(d *device) bool { return !classes[d.class()] }); len(like) >= leastCanaries {
		controls = like
	}
	// Devices that the selector also picks are the likeliest to share the canaries' weather.
	if near := slices.DeleteFunc(slices.Clone(controls), func(d *device) bool { return !ro.matches(d) }); len(near) >= leastCanaries {
		controls = near
	}
	since := later(ro.SoakBegan, now.Add(-ro.soak))
	for _, d := range ro.inOrder(canaries)[:min(len(canaries), maxCompared)] {
		h.canaries, h.Canaries = append(h.canaries, witness{d.ID, d.class(), d.Status.LimitC, later(since, ro.members[d.ID].Since)}), append(h.Canaries, d.ID)
	}
	for _, d := range ro.inOrder(controls)[:min(len(controls), maxCompared)] {
		h.controls, h.Controls = append(h.controls, witness{d.ID, d.class(), d.Status.LimitC, since}), append(h.Controls, d.ID)
	}
	return h
}

func (r *Roster) subjects(ctx context.Context, h hearing, witnesses []witness, version string) (subjects []gate.Subject, err error) {
	for _, w := range witnesses {
		before, err := r.history(ctx, w.id, h.From, h.Changed)
		after, afterErr := r.history(ctx, w.id, w.since, h.To)
		if err := cmp.Or(err, afterErr); err != nil {
			return nil, err
		}
		if version == "" { // a sample that began before the change cannot be told apart by its version
			after = slices.DeleteFunc(after, func(s protocol.Sample) bool { return s.TimeMs-s.SpanMs < w.since.UnixMilli() })
		}
		model := cmp.Or(h.Model, gate.Busiest(after))
		subjects = append(subjects, gate.Subject{Class: w.class, LimitC: w.limitC, Before: gate.Sum(before, model, ""), After: gate.Sum(after, model, version)})
	}
	return subjects, nil
}

func (r *Roster) conclude(h hearing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ro := h.ro
	if !ro.live() || !ro.SoakBegan.Equal(h.soakBegan) {
		return
	}
	ro.judged, ro.unsaved = h.To, true
	failed := slices.IndexFunc(h.Findings, func(f api.Finding) bool { return f.Verdict == api.Failed })
	// A last wave that passes has nobody to be compared with, so the wave before it is the better record.
	if failed >= 0 || len(h.Controls) > 0 || ro.Trial == nil || len(ro.Trial.Controls) == 0 {
		ro.Trial = &h.Trial
	}
	if failed >= 0 {
		r.halt(ro, h.Findings[failed].Reason)
		r.reassignAll()
	}
	r.advance()
}
