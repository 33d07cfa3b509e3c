package devices

import (
	"slices"
	"time"
)

const (
	// After the controller starts, wakes or finds its broker again, devices get this long to come back.
	settleTime = 45 * time.Second
	// The registry is used each second, so a longer gap than this means that the controller was paused.
	longestTickGap = 15 * time.Second
	// A device that reports for this long after it has switched was not silenced by the switch.
	survivalTime = time.Minute
	// A large fleet takes longer than settleTime to come back, so the wait for it ends only after a lull this long.
	returnLull = 15 * time.Second
)

// Reception says how well the controller has been able to hear its devices.
// Silence is evidence against a release only while the controller was there to hear.
type Reception struct {
	// Since is when the controller's last absence ended. It is zero while the broker is out of reach.
	Since time.Time
	// Blackout reports that no device of a fleet of several is online, which is taken for the controller's own network failing.
	Blackout bool
}

// Linked reports whether the broker is in reach.
func (r Reception) Linked() bool { return !r.Since.IsZero() }

// Settled reports whether the devices have had time to come back after the controller's last absence.
func (r Reception) Settled(now time.Time) bool { return r.Linked() && now.Sub(r.Since) > settleTime }

// Awaits reports whether d may only seem offline, because the controller itself has been away.
func (r Reception) Awaits(d *Device, now time.Time) bool {
	return !d.Online && !r.Settled(now) && (!r.Linked() || d.LastSeen.Before(r.Since))
}

// LostInBlackout reports whether a device's silence is the controller's own network, given when it switched to a change.
// It is the change's doing only if the controller heard it switch, and nothing much after.
func (r Reception) LostInBlackout(d *Device, switched time.Time) bool {
	return r.Blackout && (d.LastSeen.Before(r.Since) || d.LastSeen.Sub(switched) > survivalTime)
}

// AfterAbsence moves a time past the controller's last absence, so that only what came after is counted.
func (r Reception) AfterAbsence(t time.Time) time.Time {
	if t.Before(r.Since) {
		return r.Since.Add(settleTime)
	}
	return t
}

// SetLinked says whether the broker is in reach.
func (r *Registry) SetLinked(linked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reception.Since = time.Time{}
	if linked {
		r.reception.Since = time.Now()
	}
}

// Linked reports what SetLinked was last told.
func (r *Registry) Linked() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reception.Linked()
}

// expectRecent takes for reconnecting the stored devices that were still reporting when the controller last heard any.
func (r *Registry) expectRecent() {
	var lastHeard time.Time
	for _, e := range r.sorted {
		if e.device.LastSeen.After(lastHeard) {
			lastHeard = e.device.LastSeen
		}
	}
	for _, e := range r.sorted {
		d := e.device
		d.Reconnecting = !d.LastSeen.IsZero() && lastHeard.Sub(d.LastSeen) <= d.Patience()+saveReportEvery
	}
}

// stopExpecting takes the devices that have had their time to reconnect for offline.
func (r *Registry) stopExpecting(now time.Time) {
	if !r.reception.Settled(now) || now.Sub(r.lastReturn) < returnLull {
		return
	}
	for _, e := range r.sorted {
		if e.device.Reconnecting {
			next := *e.device
			next.Reconnecting = false
			e.device = &next
		}
	}
}

// noticePause must come before anything is concluded from the time. A suspended machine stops its monotonic clock, so both clocks are read.
func (r *Registry) noticePause(now time.Time) {
	gap := max(now.Sub(r.lastAwake), now.Round(0).Sub(r.lastAwake.Round(0)))
	r.lastAwake = now
	if gap > longestTickGap && r.reception.Linked() {
		r.reception.Since = now
		r.log.Warn("the controller was paused, or its clock was set, so silence counts against nobody for now", "for", gap.Round(time.Second))
	}
}

// noticeBlackout takes the first report after a blackout for the end of an absence.
func (r *Registry) noticeBlackout(now time.Time) {
	dark := len(r.sorted) > 1 && !slices.ContainsFunc(r.sorted, func(e *entry) bool { return e.device.Online })
	if r.reception.Blackout && !dark && r.reception.Linked() {
		r.reception.Since = now
	}
	r.reception.Blackout = dark
}
