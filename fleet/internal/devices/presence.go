package devices

import (
	"maps"
	"slices"
	"time"

	"edged/internal/protocol"
)

// Heard takes a device's report. It returns the device as it now is, or nil if it is no member.
func (r *Registry) Heard(id string, status protocol.Status) *Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.byID[id]
	if e == nil {
		return nil
	}
	now := time.Now()
	r.noticePause(now)
	before := e.device
	if !before.Online {
		r.log.Debug("device online", "device", before.Name)
	}
	if before.Reconnecting {
		r.lastReturn = now
	}
	if !before.Online || !sameProgress(before.Status, status) {
		r.signalChange()
	}
	e.scheduleSave(status, now)
	e.device = before.WithReport(status, now)
	if status.Spool != nil {
		r.noteRun(e, status.Spool.Run, status.Spool.UptimeMs, now)
	}
	return e.device
}

func sameReleases(a, b protocol.Status) bool {
	return slices.EqualFunc(a.Models, b.Models, func(a, b protocol.ModelReport) bool { return a.Digest == b.Digest })
}

// sameProgress reports whether two reports say the same of the device's releases, orders and updates.
func sameProgress(a, b protocol.Status) bool {
	return sameReleases(a, b) && maps.EqualFunc(a.Held, b.Held, slices.Equal) && a.Sequence == b.Sequence && slices.Equal(a.Updates, b.Updates)
}

// Left takes a goodbye. That of an earlier session, which a broker may deliver late, changes nothing.
func (r *Registry) Left(id, session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.byID[id]
	if e != nil && e.device.Online && e.device.Status.Session == session {
		r.setOffline(e, "disconnected")
	}
}

// Stopped takes the goodbye of a daemon that was stopped in good order. Its silence is then no model's doing,
// and one that it was loading waits for its next start. A build of edged stops the daemon to activate, so that stands.
func (r *Registry) Stopped(id, session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.byID[id]
	if e == nil || !e.device.Online || e.device.Status.Session != session {
		return
	}
	next := *e.device
	next.Stopped = true
	next.Status.Updates = slices.Clone(next.Status.Updates)
	for i := range next.Status.Updates {
		u := &next.Status.Updates[i]
		if u.State == protocol.Activating && protocol.AgentArch(u.Model) == "" {
			u.State = protocol.Delayed
			u.Reason = "edged was stopped before it had switched"
			e.unsaved = true
			e.saveDue = time.Time{}
		}
	}
	e.device = &next
	r.setOffline(e, "stopped")
}

// ExpireSilent takes offline the devices that have missed their reports.
func (r *Registry) ExpireSilent() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.noticePause(now)
	for _, e := range r.sorted {
		if e.device.Online && now.Sub(e.device.LastSeen) > e.device.Patience() {
			r.setOffline(e, "silent")
		}
	}
	r.stopExpecting(now)
}

func (r *Registry) setOffline(e *entry, why string) {
	next := *e.device
	next.Online = false
	next.Reconnecting = !next.Stopped && r.reception.Awaits(&next, time.Now())
	e.device = &next
	r.log.Info("device offline", "device", next.Name, "why", why)
	r.signalChange()
}
