package devices

import (
	"context"
	"hash/crc32"
	"math"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

const (
	// A device's report is saved this often, or at the next chance when what it serves changes.
	// A crash loses that much of the reports, and no decision.
	saveReportEvery = time.Minute
	// SaveDue writes at most this many at a time, so that the database stays free for decisions.
	maxReportsSaved = 1000
)

// scheduleSave must come before the entry takes the report.
func (e *entry) scheduleSave(status protocol.Status, now time.Time) {
	e.unsaved = true
	switch {
	case e.device.LastSeen.IsZero() || !sameReleases(e.device.Status, status):
		e.saveDue = time.Time{}
	case !e.device.Online:
		// Each device has its own phase, which spreads the saving of a fleet that returns together.
		phase := time.Duration(crc32.ChecksumIEEE([]byte(e.device.ID))) * time.Millisecond
		e.saveDue = now.Add(phase % saveReportEvery)
	}
}

// SaveDue writes the reports whose time has come.
func (r *Registry) SaveDue(ctx context.Context) { r.save(ctx, time.Now(), maxReportsSaved) }

// SaveAll writes every report that the database lacks.
func (r *Registry) SaveAll(ctx context.Context) {
	r.save(ctx, time.Now().Add(saveReportEvery), math.MaxInt)
}

// save keeps what it cannot write for the next time.
func (r *Registry) save(ctx context.Context, dueBy time.Time, limit int) {
	changes := r.takeUnsaved(dueBy, limit)
	if changes.Empty() {
		return
	}
	err := r.db.Save(context.WithoutCancel(ctx), changes)
	if err == nil {
		return
	}
	r.log.Error("cannot save the devices' reports; trying again", "error", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsavedAudit = append(changes.Audit, r.unsavedAudit...)
	for _, d := range changes.Devices {
		if e := r.byID[d.ID]; e != nil {
			e.unsaved = true
		}
	}
}

func (r *Registry) takeUnsaved(dueBy time.Time, limit int) store.Records {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes := store.Records{Audit: r.unsavedAudit}
	r.unsavedAudit = nil
	nextDue := time.Now().Add(saveReportEvery)
	for _, e := range r.sorted {
		if e.unsaved && !e.saveDue.After(dueBy) && len(changes.Devices) < limit {
			e.unsaved = false
			e.saveDue = nextDue
			changes.Devices = append(changes.Devices, e.device.Device)
		}
	}
	return changes
}
