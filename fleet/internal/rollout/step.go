package rollout

import (
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
)

// Fleet is the devices at one moment.
type Fleet struct {
	Devices   []Device // by name
	Reception devices.Reception
}

// Step moves every rollout on as far as it can go.
func Step(s State, fleet Fleet, now time.Time) Decision {
	dr := newDraft(s, fleet, now)
	dr.advance()
	return dr.finish()
}

// advance takes the newest rollout first, since it may free an older one.
func (dr *draft) advance() {
	for _, ro := range slices.Backward(dr.Next.rollouts) {
		if !ro.moving() {
			dr.checkLateAnswers(ro)
			continue
		}
		own := dr.edit(ro.ID)
		for own.moving() && dr.stepOnce(own) {
			dr.Reassign = true
		}
	}
}

// stepOnce makes at most one change to who gets the rollout, and reports whether it did.
func (dr *draft) stepOnce(ro *rollout) bool {
	t := dr.Next.trackOf(ro)
	if newer := t.replacement(ro, dr.fleet); newer != nil {
		return dr.giveWay(ro, newer)
	}
	c := takeCensus(t, ro, dr.fleet, dr.now)
	dr.noticeTraffic(ro, c)
	if dr.updateMembers(ro, c) {
		return true
	}
	if dr.checkAnswers(t, ro, c.rejected) || dr.checkRefusals(t, ro, c) {
		return true
	}
	if ro.Retrying {
		return false
	}
	if failedGate, reason := dr.trouble(ro, c); reason != "" {
		dr.halt(ro, failedGate, reason)
		return true
	}
	if ro.State == api.Paused {
		return false
	}
	return dr.enlist(ro, c) || dr.passWave(ro, c)
}

// replacement returns the newest rollout that stands to take all of ro's devices over, if there is one.
func (t track) replacement(ro *rollout, fleet Fleet) *rollout {
	for _, newer := range t.successors(ro) {
		if newer.covers(ro) && !t.spent(newer, fleet) {
			return newer
		}
	}
	return nil
}

// spent reports whether a rollout has failed on every device in reach that was to take it. Without gates it never halts, but it must not hold an earlier one up.
func (t track) spent(ro *rollout, fleet Fleet) bool {
	if ro.Done || ro.State != api.Open || len(ro.failures) == 0 {
		return false
	}
	return !slices.ContainsFunc(fleet.Devices, func(d Device) bool {
		return d.Online && t.choose(d) == ro && !t.passesOver(ro, d)
	})
}

// giveWay has ro wait for a newer rollout, and ends it once that is done. It reports whether it has ended.
func (dr *draft) giveWay(ro, newer *rollout) bool {
	if !newer.Done {
		if !ro.WaveBegan.IsZero() { // if the newer one halts, this wave starts again
			ro.WaveBegan = time.Time{}
			ro.SoakBegan = time.Time{}
			dr.save(ro)
		}
		return false
	}
	if ro.State == api.Open {
		ro.Done = true // it stays as what a rollback goes back to
	} else {
		ro.State = api.Superseded
	}
	ro.Retrying = false
	ro.Ended = dr.now
	dr.save(ro)
	return true
}

// updateMembers notes who has begun to serve the change, and dismisses those who have dropped out so that others
// take their place. It reports whether it dismissed any.
func (dr *draft) updateMembers(ro *rollout, c census) bool {
	for _, d := range c.serving {
		m := ro.members[d.ID]
		if m.Since.IsZero() && ro.soak > 0 {
			m.Since = dr.now
			dr.setMember(ro, m)
		}
	}
	for _, d := range c.droppedOut {
		dr.dismiss(ro, d.ID)
	}
	if c.vanished > 0 {
		ro.Vanished += c.vanished
		dr.save(ro)
	}
	return len(c.droppedOut) > 0
}
