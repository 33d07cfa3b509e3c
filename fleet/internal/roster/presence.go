package roster

import (
	"time"

	"edged/fleet/internal/store"
	"edged/internal/wire"
	"edged/ota"
)

const (
	resendAfter = 3 * time.Second
	// A device is offline once it has missed this many reports, and a little more.
	missedReports = 3
	silenceGrace  = 5 * time.Second
	maxInterval   = 24 * time.Hour
	// A reported sequence further ahead than this is a lie, meant to use the numbers up.
	maxSequenceLead = 100 * 365 * 24 * time.Hour
)

type device struct {
	store.Device
	online   bool
	unsaved  bool
	failures map[int64]string // by rollout

	assigned []ota.Assigned
	sequence int64 // 0 until the first report since the controller started
	sent     time.Time
}

func (d *device) patience() time.Duration {
	interval := min(max(d.Status.IntervalMs, 0), maxInterval.Milliseconds())
	return missedReports*time.Duration(interval)*time.Millisecond + silenceGrace
}

func (d *device) acknowledged() bool { return d.Status.Assigned && d.Status.Sequence == d.sequence }

// renumber passes both the clock and what the device holds, so the sequence
// rises even after the database is restored from a backup or the clock steps back.
func (d *device) renumber() {
	d.sequence = max(d.sequence+1, time.Now().UnixMilli())
	if held := d.Status.Sequence; held < time.Now().Add(maxSequenceLead).UnixMilli() {
		d.sequence = max(d.sequence, held+1)
	}
}

// Heard takes a device's report.
func (r *Roster) Heard(id string, status wire.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.devices[id]
	if d == nil {
		return
	}
	if !d.online {
		r.log.Info("device online", "device", d.Name)
	}
	d.Status, d.LastSeen, d.online, d.unsaved = status, time.Now(), true, true
	r.recordFailures(d)
	r.advance(d)
	r.reassign(d)
	if d.sequence == 0 || status.Sequence > d.sequence {
		d.renumber()
	}
	if !d.acknowledged() {
		r.send(d)
	}
}

// Left takes a goodbye. That of an earlier session, which a broker may deliver late, changes nothing.
func (r *Roster) Left(id, session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.devices[id]; d != nil && d.online && d.Status.Session == session {
		r.setOffline(d, "disconnected")
	}
}

func (r *Roster) setOffline(d *device, why string) {
	d.online = false
	r.log.Info("device offline", "device", d.Name, "why", why)
}
