package roster

import (
	"hash/crc32"
	"slices"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

const (
	resendAfter        = 3 * time.Second
	maxResendDoublings = 3
	// A device is offline once it has missed this many reports, and a little more.
	missedReports = 3
	silenceGrace  = 5 * time.Second
	maxInterval   = 24 * time.Hour
	// A higher sequence is a lie, meant to use the numbers up.
	maxSequence = 1 << 62
)

type device struct {
	store.Device
	online   bool
	unsaved  bool
	saveDue  time.Time
	failures map[int64]string // by rollout

	activity map[string]activity // by model
	clones   clones

	assignment
	sequence int64 // 0 until the first report since the controller started
	sent     time.Time
	resends  int
	earlier  earlierProblem
}

func (d *device) interval() time.Duration {
	return time.Duration(min(max(d.Status.IntervalMs, 0), maxInterval.Milliseconds())) * time.Millisecond
}

func (d *device) patience() time.Duration { return missedReports*d.interval() + silenceGrace }

func (d *device) acknowledged() bool { return d.Status.Assigned && d.Status.Sequence == d.sequence }

// renumber passes what the device holds, even where the counter will not follow it that far.
func (r *Roster) renumber(d *device) {
	d.earlier = earlierProblem{d.Status.Problem, time.Now().Add(problemGrace)}
	d.sequence = max(d.sequence+1, r.counter.Next())
	d.resends = 0
	if held := d.Status.Sequence; held < maxSequence {
		d.sequence = max(d.sequence, held+1)
	}
}

// phase spreads the saving of a fleet that returns together.
func (d *device) phase() time.Duration {
	return time.Duration(crc32.ChecksumIEEE([]byte(d.ID))) * time.Millisecond % saveReportEvery
}

// Heard takes a device's report.
func (r *Roster) Heard(id string, status protocol.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.devices[id]
	if d == nil {
		return
	}
	r.noticePause()
	r.counter.Witness(max(status.Sequence, status.LastOrder))
	before, since := d.Status, time.Since(d.LastSeen)
	if !d.online {
		r.log.Debug("device online", "device", d.Name)
		d.saveDue = time.Now().Add(d.phase())
	}
	sameReleases := slices.EqualFunc(before.Models, status.Models, func(a, b protocol.ModelReport) bool { return a.Digest == b.Digest })
	if !sameReleases || d.LastSeen.IsZero() {
		d.saveDue = time.Time{}
	}
	if !d.online || !sameReleases || !sameHeld(before, status) || before.Sequence != status.Sequence || !slices.Equal(before.Updates, status.Updates) {
		raise(r.stirred)
	}
	d.Status, d.LastSeen, d.online, d.unsaved = status, time.Now(), true, true
	r.watchForClones(d, status.Spool)
	d.noteActivity(before.Report, since)
	r.reassign(d)
	if r.recordFailures(d) {
		_ = r.save() // it logs a failure, and the next tick tries again
		r.reassign(d)
	}
	if d.sequence == 0 || status.Sequence > d.sequence {
		r.renumber(d)
	}
	if !d.acknowledged() {
		r.send(d)
	}
}

// recordFailures believes a device only about what it was assigned.
func (r *Roster) recordFailures(d *device) (found bool) {
	for _, update := range d.Status.Updates {
		_, known := d.failures[update.Rollout]
		if update.State != protocol.Failed || known || !slices.Contains(d.rollouts, update.Rollout) {
			continue
		}
		if ro, err := r.rollout(update.Rollout); err != nil || !ro.reportedIn(update) {
			continue
		}
		d.failures[update.Rollout], found = update.Reason, true
		r.unsaved.Failures = append(r.unsaved.Failures, store.Failure{Device: d.ID, Rollout: update.Rollout, Reason: update.Reason})
		r.log.Warn("release failed", "device", d.Name, "model", update.Model, "version", update.Version, "reason", update.Reason)
	}
	return found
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
	raise(r.stirred)
}
