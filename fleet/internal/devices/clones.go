package devices

import (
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

// runLog follows the runs that speak as one device.
type runLog struct {
	runs []run
	last string // the run that spoke last
}

// note takes a sign of life, and reports whether it shows two runs to be alive together.
func (l *runLog) note(id string, uptime time.Duration, now time.Time, memory time.Duration) bool {
	l.runs = slices.DeleteFunc(l.runs, func(r run) bool { return now.Sub(r.lastSeen) > memory })
	i := slices.IndexFunc(l.runs, func(r run) bool { return r.id == id })
	if i < 0 {
		// The newest gives way, so that among any number of copies a few are followed for long enough.
		l.runs = append(l.runs[:min(len(l.runs), maxRuns-1)], run{id: id, uptime: uptime, began: now.Add(-uptime), firstHeard: now, lastSeen: now})
		l.last = id
		return false
	}
	current := &l.runs[i]
	if uptime <= current.uptime { // a repeat
		return false
	}
	current.uptime = uptime
	current.lastSeen = now
	if began := now.Add(-uptime); began.Before(current.began) {
		current.began = began
	}
	if l.last == id {
		return false
	}
	l.last = id
	current.turns++
	return current.turns >= cloneTurns && slices.ContainsFunc(l.runs, func(other run) bool {
		return other.id != id && other.turns >= cloneTurns && current.outlived(other) && other.outlived(*current)
	})
}

func (d *Device) cloneMemory() time.Duration { return max(cloneMemory, d.Patience()) }

func (d *Device) cloned(now time.Time) bool {
	return !d.clonedAt.IsZero() && now.Sub(d.clonedAt) <= d.cloneMemory()
}

// HeardSamples takes the run of a batch as a sign of life. Some devices name their run nowhere else.
func (r *Registry) HeardSamples(id string, batch protocol.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.byID[id]; e != nil {
		r.noteRun(e, batch.Run, batch.UptimeMs, time.Now())
	}
}

func (r *Registry) noteRun(e *entry, id string, uptimeMs int64, now time.Time) {
	if id == "" || len(id) > maxRunID || uptimeMs <= 0 {
		return
	}
	overlap := e.runs.note(id, time.Duration(uptimeMs)*time.Millisecond, now, e.device.cloneMemory())
	if !overlap {
		return
	}
	d := *e.device
	if !d.cloned(now) {
		d.clonedSince = now
		p := d.cloneProblem()
		r.log.Warn("a device has been cloned", "device", d.Name, "id", d.ID, "remedy", p.Remedy)
		r.unsavedAudit = append(r.unsavedAudit, api.Entry{Time: now, Actor: "controller", Action: "device.cloned", Subject: d.Name, Detail: p.Text + ": " + p.Remedy})
	}
	d.clonedAt = now
	e.device = &d
}
