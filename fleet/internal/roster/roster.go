// Package roster knows the fleet's devices, and decides which releases each should serve.
package roster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"edged/fleet/internal/store"
	"edged/ota"
)

// Reports are saved in batches. A crash loses this much of them, and no decision.
const saveReportsEvery = 10 * time.Second

// Roster holds the fleet in memory, and writes its changes to the database.
type Roster struct {
	db  *store.DB
	log *slog.Logger
	due chan struct{}

	mu          sync.Mutex
	devices     map[string]*device    // by ID
	names       map[string]*device    // by nameKey
	models      map[string][]*rollout // newest first
	lastRollout int64
	outbox      map[*device]bool
	unsaved     store.Records // decisions that the database has yet to take
	lastSave    time.Time
}

// Load reads the fleet. Every device is offline until it reports.
func Load(ctx context.Context, db *store.DB, log *slog.Logger) (*Roster, error) {
	all, err := db.Load(ctx)
	if err != nil {
		return nil, err
	}
	r := &Roster{db: db, log: log, due: make(chan struct{}, 1), lastSave: time.Now(),
		devices: map[string]*device{}, names: map[string]*device{}, models: map[string][]*rollout{}, outbox: map[*device]bool{}}
	for _, d := range all.Devices {
		r.addDevice(d)
	}
	for _, record := range all.Rollouts {
		r.addRollout(record)
	}
	for _, f := range all.Failures {
		if d := r.devices[f.Device]; d != nil {
			d.failures[f.Rollout] = f.Reason
		}
	}
	return r, nil
}

// Due is ready when Outbox may have something to send.
func (r *Roster) Due() <-chan struct{} { return r.due }

// Outbox takes the assignments that wait to be sent.
func (r *Roster) Outbox() (assignments []ota.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for d := range r.outbox {
		assignments = append(assignments, ota.Assignment{Device: d.ID, Sequence: d.sequence, Releases: d.assigned})
	}
	clear(r.outbox)
	return assignments
}

func (r *Roster) send(d *device) {
	d.sent, r.outbox[d] = time.Now(), true
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// Tick notices silence, repeats unacknowledged assignments and saves. Call it every second.
func (r *Roster) Tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.devices {
		switch {
		case !d.online:
		case time.Since(d.LastSeen) > d.patience():
			r.setOffline(d, "silent")
		case !d.acknowledged() && time.Since(d.sent) > resendAfter:
			r.send(d)
		}
	}
	r.advance(nil)
	if time.Since(r.lastSave) > saveReportsEvery {
		r.saveAll()
	}
}

// Flush saves every report, before a shutdown.
func (r *Roster) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.saveAll()
}

func (r *Roster) saveAll() {
	r.lastSave = time.Now()
	r.unsaved.Devices = nil
	for _, d := range r.devices {
		if d.unsaved {
			r.unsaved.Devices = append(r.unsaved.Devices, d.Device)
		}
	}
	if r.save() {
		for _, d := range r.devices {
			d.unsaved = false
		}
	}
}

// save keeps what it cannot write for the next time, so a full disk does not stop the fleet.
func (r *Roster) save() bool {
	if len(r.unsaved.Devices)+len(r.unsaved.Rollouts)+len(r.unsaved.Failures) == 0 {
		return true
	}
	if err := r.db.Save(context.Background(), r.unsaved); err != nil {
		r.log.Error("cannot write to the database; trying again", "error", err)
		return false
	}
	r.unsaved = store.Records{}
	return true
}
