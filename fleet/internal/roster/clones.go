package roster

import (
	"fmt"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// One device runs edged once at a time, and a run that has ended never speaks again. So restarts and
// reconnections, however many, never look like two runs that keep taking turns. Copies of one identity do.
const (
	// Each of two runs must speak after another this often, and both must have been alive together
	// for this long. Messages of an ended run that arrive late do neither.
	cloneTurns   = 2
	cloneOverlap = 2 * time.Second
	// A run is forgotten, and so the alert ends, after this long without it.
	cloneMemory = 10 * time.Minute
	maxRuns     = 8
	maxRunID    = 64
)

// run is one start of edged on a device.
type run struct {
	id                   string
	uptime               time.Duration // the latest that it reported
	began                time.Time     // by the least delayed of its messages
	firstHeard, lastSeen time.Time
	turns                int // how often it has spoken after another run
}

// outlived reports whether r was alive well after other had begun.
func (r run) outlived(other run) bool {
	return r.began.Add(r.uptime).Sub(other.firstHeard) >= cloneOverlap
}

// clones watches the runs that speak as one device.
type clones struct {
	runs     []run
	last     string    // the run that spoke last
	evidence time.Time // when two were last known to be alive together
}

// note takes a sign of life, and reports whether it shows two runs to be alive together.
func (c *clones) note(id string, uptime time.Duration, now time.Time, memory time.Duration) bool {
	c.runs = slices.DeleteFunc(c.runs, func(r run) bool { return now.Sub(r.lastSeen) > memory })
	i := slices.IndexFunc(c.runs, func(r run) bool { return r.id == id })
	if i < 0 {
		// The newest gives way, so that among any number of copies a few are followed for long enough.
		c.runs = append(c.runs[:min(len(c.runs), maxRuns-1)], run{id: id, uptime: uptime, began: now.Add(-uptime), firstHeard: now, lastSeen: now})
		c.last = id
		return false
	}
	current := &c.runs[i]
	if uptime <= current.uptime { // a repeat
		return false
	}
	current.uptime = uptime
	current.lastSeen = now
	if began := now.Add(-uptime); began.Before(current.began) {
		current.began = began
	}
	if c.last == id {
		return false
	}
	c.last = id
	current.turns++
	return current.turns >= cloneTurns && slices.ContainsFunc(c.runs, func(other run) bool {
		return other.id != id && other.turns >= cloneTurns && current.outlived(other) && other.outlived(*current)
	})
}

func (d *device) cloneMemory() time.Duration { return max(cloneMemory, d.patience()) }

func (d *device) cloned(now time.Time) bool {
	return !d.clones.evidence.IsZero() && now.Sub(d.clones.evidence) <= d.cloneMemory()
}

func (d *device) cloneAlert() string {
	return fmt.Sprintf("Several devices share this identity, as after copying a card. On all but one, stop edged, delete the identity folder "+
		"in its state folder, enrol it again and start edged. If a copy is not yours, run 'edgectl remove %q' and do that on yours", d.Name)
}

func (r *Roster) watchForClones(d *device, spool *protocol.SpoolReport) {
	if spool != nil {
		r.noteRun(d, spool.Run, spool.UptimeMs)
	}
}

// HeardSamples takes the run of a batch as a sign of life. An older device names its run nowhere else.
func (r *Roster) HeardSamples(id string, batch protocol.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.devices[id]
	if d != nil {
		r.noteRun(d, batch.Run, batch.UptimeMs)
	}
}

func (r *Roster) noteRun(d *device, id string, uptimeMs int64) {
	if id == "" || len(id) > maxRunID || uptimeMs <= 0 {
		return
	}
	now := time.Now()
	if !d.clones.note(id, time.Duration(uptimeMs)*time.Millisecond, now, d.cloneMemory()) {
		return
	}
	if !d.cloned(now) {
		r.log.Warn("a device has been cloned", "device", d.Name, "id", d.ID, "remedy", d.cloneAlert())
		r.unsaved.Audit = append(r.unsaved.Audit, api.Entry{Time: now, Actor: "controller", Action: "device.cloned", Subject: d.Name, Detail: d.cloneAlert()})
	}
	d.clones.evidence = now
}
