package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"edged/fleet/internal/store"
)

// A wave soaks once this many tenths of its online devices serve the change, so that one slow link holds nobody up.
const readyTenths = 9

// enlist brings the wave up to its size, and reports whether it took any device in.
func (dr *draft) enlist(ro *rollout, c census) bool {
	taken := len(c.serving) + len(c.pending) + len(c.rejected) + len(c.quiet) - c.silent
	places := min(ro.waves[ro.Wave].size(c.targets)-taken, len(c.idle))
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

// How much a device can tell about a change, the most first.
const (
	telling = iota
	withoutTraffic
	alreadyChanged
	offlineOrUnfit
)

func (ro *rollout) rank(d Device, now time.Time) int {
	switch {
	case !d.Online || d.unfit(ro, 0) != "":
		return offlineOrUnfit
	case d.has(ro):
		return alreadyChanged
	case ro.soak > 0 && !d.IsBusy(ro.subject(), now):
		return withoutTraffic
	}
	return telling
}

// bestCanariesFirst orders devices by rank, and within that takes two of each class of hardware in turn.
func (ro *rollout) bestCanariesFirst(devices []Device, now time.Time) []Device {
	type group struct {
		rank  int
		class string
	}
	type candidate struct {
		device Device
		group
		turn int
	}
	candidates := make([]candidate, len(devices))
	seen := map[group]int{}
	for i, d := range devices {
		g := group{ro.rank(d, now), d.Class()}
		candidates[i] = candidate{device: d, group: g, turn: seen[g] / 2}
		seen[g]++
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, a.turn-b.turn, cmp.Compare(a.class, b.class))
	})
	ordered := make([]Device, len(candidates))
	for i, c := range candidates {
		ordered[i] = c.device
	}
	return ordered
}

// passWave ends the wave once its devices serve the change and it has soaked. It reports whether it did.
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
	if ro.inLastWave() {
		dr.complete(ro, c)
	} else {
		dr.beginNextWave(ro, c)
	}
	return true
}

// soak starts the wave's soak if need be, and reports whether the gates have seen the whole of it.
func (dr *draft) soak(ro *rollout, c census) bool {
	if c.inWave == 0 { // there is nobody to watch, unless they have yet to come back
		return dr.fleet.Reception.Settled(dr.now)
	}
	if ro.SoakBegan.IsZero() {
		ro.SoakBegan = dr.now
		ro.WaveBegan = cmp.Or(ro.WaveBegan, dr.now)
		ro.judgedAt = time.Time{}
		dr.save(ro)
		return false
	}
	return !ro.judgedAt.Before(ro.SoakBegan.Add(ro.soak))
}

func (dr *draft) beginNextWave(ro *rollout, c census) {
	ro.Wave++
	ro.WaveBegan = time.Time{}
	ro.SoakBegan = time.Time{}
	ro.Vanished = 0
	ro.State = ro.runningState()
	size := ro.waves[ro.Wave].size(c.targets)
	dr.announce(ro, "advanced", fmt.Sprintf("wave %d of %d takes it to %d of %d devices", ro.Wave+1, len(ro.waves), size, c.targets))
}

func (dr *draft) complete(ro *rollout, c census) {
	ro.Done = true
	ro.Ended = dr.now
	ro.SoakBegan = time.Time{}
	for id, m := range ro.members {
		if m.Wave > 0 || len(ro.waves) == 1 { // only the canaries are worth remembering
			dr.dismiss(ro, id)
		}
	}
	dr.announce(ro, "completed", fmt.Sprintf("it is on %d of %d devices, and the rest get it when they can", len(c.serving), c.targets))
}
