package rollout

import (
	"fmt"
	"time"

	"edged/fleet/internal/store"
)

// A wave soaks once this many tenths of its online devices serve the change, so that one slow link holds nobody up.
const readyTenths = 9

// enlist brings the wave up to its size, and reports whether it took any device in.
func (dr *draft) enlist(ro *rollout, c census) bool {
	places := min(ro.waves[ro.Wave].size(c.targets)+ro.Widened-c.taken(), len(c.idle))
	if places <= 0 || ro.guarded() && c.quietStandsOut() {
		return false
	}
	if ro.WaveBegan.IsZero() || c.inWave == 0 {
		ro.WaveBegan = dr.now
		ro.SoakBegan = time.Time{}
		dr.save(ro)
	}
	for _, d := range ro.bestCanariesFirst(c.idle, dr.now)[:places] {
		dr.setMember(ro, store.Member{Rollout: ro.ID, Device: d.ID, Wave: ro.Wave})
	}
	dr.expectAssignments()
	return true
}

// expectAssignments has the rest of the step see each device as it will be once its new assignment is sent, and not yet confirmed.
func (dr *draft) expectAssignments() {
	expected := make([]Device, len(dr.fleet.Devices))
	for i, d := range dr.fleet.Devices {
		next, changed := dr.Next.Reassign(d)
		if changed {
			next = next.Renumber(0, dr.now)
		}
		expected[i] = next
	}
	dr.fleet.Devices = expected
}

// passWave ends the wave once its devices serve the change and it has soaked, or widens it if that showed too little. It reports whether it did either.
func (dr *draft) passWave(ro *rollout, c census) bool {
	ready := len(c.serving) > 0 && 10*len(c.serving) >= readyTenths*(len(c.serving)+len(c.pending))
	if !ready {
		if len(c.pending) > 0 && !ro.SoakBegan.IsZero() && dr.fleet.Reception.Settled(dr.now) {
			ro.SoakBegan = time.Time{} // they no longer serve it, so the soak counts for nothing
			dr.save(ro)
		}
		return false
	}
	if ro.guarded() && c.quietStandsOut() {
		return false
	}
	if ro.soak > 0 && !dr.soak(ro, c) {
		return false
	}
	if dr.widen(ro, c) {
		return true
	}
	ro.looked = lastLook{}
	if ro.inLastWave() {
		dr.complete(ro, c)
	} else {
		dr.beginNextWave(ro, c)
	}
	return true
}

func (dr *draft) beginNextWave(ro *rollout, c census) {
	ro.Wave++
	ro.WaveBegan = time.Time{}
	ro.SoakBegan = time.Time{}
	ro.Vanished = 0
	ro.Widened = 0
	ro.State = ro.runningState()
	size := ro.waves[ro.Wave].size(c.targets)
	dr.announce(ro, "advanced", fmt.Sprintf("wave %d of %d takes it to %d of %d devices", ro.Wave+1, len(ro.waves), size, c.targets)+ro.unjudgedNote())
}

func (dr *draft) complete(ro *rollout, c census) {
	ro.Done = true
	ro.Ended = dr.now
	ro.WrongAnswers = nil // they were too few to halt it, so only later ones count
	ro.SoakBegan = time.Time{}
	for id, m := range ro.members {
		if m.Wave > 0 || len(ro.waves) == 1 { // only the canaries are worth remembering
			dr.dismiss(ro, id)
		}
	}
	dr.announce(ro, "completed", fmt.Sprintf("it is on %d of %d devices, and the rest get it when they can", len(c.serving), c.targets)+ro.unjudgedNote())
}
