package roster

import (
	"slices"
	"time"
)

// Silence is evidence against a release only while the controller was there to hear.

const (
	// After the controller starts, wakes or finds its broker again, devices get this long to come back.
	settleTime = 45 * time.Second
	// The roster ticks each second, so a longer gap than this means that it was paused.
	longestTickGap = 15 * time.Second
	// A device that reports for this long after it has switched was not silenced by the switch.
	survivalTime = time.Minute
)

// SetLinked says whether the broker is in reach. Until it has been for a while, silence is not the devices' fault.
func (r *Roster) SetLinked(linked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.linked = time.Time{}
	if linked {
		r.linked = time.Now()
	}
}

// Linked reports what SetLinked was last told.
func (r *Roster) Linked() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.linked.IsZero()
}

// noticePause must come before anything is concluded from the time. A suspended machine stops its monotonic clock, so both clocks are read.
func (r *Roster) noticePause() {
	now := time.Now()
	gap := max(now.Sub(r.awake), now.Round(0).Sub(r.awake.Round(0)))
	r.awake = now
	if gap > longestTickGap && !r.linked.IsZero() {
		r.linked = now
		r.log.Warn("the controller was paused, or its clock was set, so silence counts against nobody for now", "for", gap.Round(time.Second))
	}
}

// noticeBlackout takes a whole fleet falling silent for the controller's own network failing, and the first report for its return.
func (r *Roster) noticeBlackout() {
	dark := len(r.byName) > 1 && !slices.ContainsFunc(r.byName, func(d *device) bool { return d.online })
	if r.blackout && !dark && !r.linked.IsZero() {
		r.linked = time.Now()
	}
	r.blackout = dark
}

// lostInBlackout reports whether a canary's silence is the controller's own network, given when it switched.
// It is the change's doing only if the controller heard it switch, and nothing much after.
func (r *Roster) lostInBlackout(d *device, switched time.Time) bool {
	return r.blackout && (d.LastSeen.Before(r.linked) || d.LastSeen.Sub(switched) > survivalTime)
}

func (r *Roster) settled() bool { return !r.linked.IsZero() && time.Since(r.linked) > settleTime }

// awaited reports whether d may only seem offline, because the controller itself has been away.
func (r *Roster) awaited(d *device) bool {
	return !d.online && !r.settled() && (r.linked.IsZero() || d.LastSeen.Before(r.linked))
}

// sinceBack moves a time past the controller's last absence, so that only what came after is counted.
func (r *Roster) sinceBack(t time.Time) time.Time {
	if t.Before(r.linked) {
		return r.linked.Add(settleTime)
	}
	return t
}

// forgetFuture mends the times that were stored under a clock that ran ahead, since waits would last until they came.
func (r *Roster) forgetFuture() {
	now := time.Now()
	mend := func(t *time.Time) {
		if t.After(now) {
			*t = now
		}
	}
	for _, d := range r.byName {
		mend(&d.LastSeen)
	}
	for _, ro := range r.rollouts {
		mend(&ro.WaveBegan)
		mend(&ro.SoakBegan)
		mend(&ro.Resumed)
		for id, m := range ro.members {
			mend(&m.Since)
			ro.members[id] = m
		}
	}
}
