package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
)

// A wave that shows too little takes in at most this many devices beyond its size.
const mostWidened = 2 * leastCanaries

// lastLook is what the gates made of the current soak. It is not stored, so they look again after a restart.
type lastLook struct {
	at     time.Time
	awaits []string
	// enough reports that the soak may end: it has run its length, or is a default one whose gates await nothing.
	enough bool
	// thin reports that too few canaries showed how the change serves requests.
	thin bool
}

// noticeTraffic gives a rollout that began on an idle fleet its default soak after all. Traffic that
// began just before the push is first heard of when a canary confirms its assignment.
func (dr *draft) noticeTraffic(ro *rollout, c census) {
	if !ro.EndsEarly || ro.soak > 0 {
		return
	}
	lacking := filter(c.idle, func(d Device) bool { return !d.has(ro) })
	if soak := ro.soakFor(slices.Concat(c.serving, c.pending, lacking), dr.now); soak > 0 {
		ro.soak = soak
		ro.Soak = brief(soak)
		dr.save(ro)
	}
}

// soak starts the wave's soak if need be, and reports whether the gates have seen enough of it.
func (dr *draft) soak(ro *rollout, c census) bool {
	inWave := func(d Device) bool { return ro.members[d.ID].Wave == ro.Wave }
	canaries := filter(slices.Concat(c.serving, c.pending, c.quiet), inWave)
	if len(canaries) == 0 { // there is nobody to watch, unless they have yet to come back
		return c.awaited == 0
	}
	if !ro.SoakBegan.IsZero() {
		return ro.looked.enough
	}
	if !slices.ContainsFunc(canaries, ro.isCanary) {
		return false
	}
	idle := !slices.ContainsFunc(canaries, func(d Device) bool { return d.IsBusy(ro.subject(), dr.now) })
	if ro.EndsEarly && idle && dr.fleet.Reception.Linked() {
		ro.looked = lastLook{thin: true}
		return true
	}
	ro.SoakBegan = dr.now
	ro.WaveBegan = cmp.Or(ro.WaveBegan, dr.now)
	ro.looked = lastLook{}
	dr.save(ro)
	return false
}

// widen takes more telling devices into a wave that has shown too little, and starts its soak anew. It reports whether there were any.
func (dr *draft) widen(ro *rollout, c census) bool {
	if !ro.looked.thin || ro.inLastWave() {
		return false
	}
	// A device that serves its best variant briskly always helps. Any other must promise more than the wave's own.
	worstUseful := nearItsLimit
	canaries := filter(c.serving, ro.isCanary)
	if !slices.ContainsFunc(canaries, func(d Device) bool { return d.IsBusy(ro.subject(), dr.now) }) {
		worstUseful = littleTraffic
	}
	useful := filter(c.idle, func(d Device) bool { return ro.rank(d, dr.now) <= worstUseful })
	room := ro.waves[ro.Wave+1].size(c.targets) - c.taken()
	places := min(leastCanaries, mostWidened-ro.Widened, room, len(useful))
	if places <= 0 {
		return false
	}
	for _, d := range ro.bestCanariesFirst(useful, dr.now)[:places] {
		dr.setMember(ro, store.Member{Rollout: ro.ID, Device: d.ID, Wave: ro.Wave})
	}
	ro.Widened += places
	ro.SoakBegan = time.Time{}
	ro.looked = lastLook{}
	dr.announce(ro, "widened", fmt.Sprintf("the gates could judge too few devices of wave %d, so it takes in %d more", ro.Wave+1, places))
	dr.expectAssignments()
	return true
}

// notePassed records the gates that have passed a wave.
func (ro *rollout) notePassed(findings []api.Finding) {
	passed := slices.Clone(ro.PassedGates)
	for _, f := range findings {
		if f.Verdict == api.Passed && !slices.Contains(passed, f.Gate) {
			passed = append(passed, f.Gate)
		}
	}
	ro.PassedGates = passed
}

// unjudged names the gates that have passed no wave so far.
func (ro *rollout) unjudged() []string {
	if ro.Verdict == nil {
		return nil
	}
	var gates []string
	for _, f := range ro.Verdict.Findings {
		if f.Verdict != api.Passed && !slices.Contains(ro.PassedGates, f.Gate) && !slices.Contains(gates, f.Gate) {
			gates = append(gates, f.Gate)
		}
	}
	return gates
}

// unjudgedNote ends the news that a wave has passed, so that nobody takes it for a pass of every gate.
func (ro *rollout) unjudgedNote() string {
	gates := ro.unjudged()
	if len(gates) == 0 {
		return ""
	}
	return "; too few devices could be judged for " + strings.Join(gates, ", ")
}
