// Package roster knows the fleet's devices, and decides which releases and settings each should have.
package roster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/ota"
)

const (
	// A device's report is saved this often, or within a second when what it serves changes.
	// A crash loses that much of the reports, and no decision.
	saveReportEvery = time.Minute
	maxReportsSaved = 1000 // at a time, so that the database stays free for decisions
	// Rollouts move on at most this often.
	stepGap     = 50 * time.Millisecond
	saveTimeout = 20 * time.Second
)

// History reads the samples of a device that end within a stretch of time.
type History func(ctx context.Context, device string, from, to time.Time) ([]protocol.Sample, error)

// Database is a *store.DB, or what stands in for one in a simulation.
type Database interface {
	Load(ctx context.Context) (store.Records, error)
	Save(ctx context.Context, changes store.Records) error
	SetLabels(ctx context.Context, labels map[string]map[string]string) error
	CheckToken(ctx context.Context, secret []byte, id string) error
	AddDevice(ctx context.Context, secret []byte, id, name string) error
	RemoveDevice(ctx context.Context, id string, keepTokens bool) (api.Removal, error)
}

// Roster holds the fleet in memory, and writes its changes to the database.
type Roster struct {
	db      Database
	history History
	counter Counter
	log     *slog.Logger
	due     chan struct{} // for the outbox
	stirred chan struct{} // a rollout may be able to move on

	// Adding or removing a device takes both locks, joining first, so either is enough to look one up. Reports need not wait for an enrolment's commit.
	joining  sync.Mutex
	mu       sync.Mutex
	devices  map[string]*device // by ID
	names    map[string]*device // by nameKey
	byName   []*device
	rollouts []*rollout // oldest first
	tracks   []*track   // by key
	outbox   map[*device]bool
	unsaved  store.Records // decisions that the database has yet to take
	linked   time.Time     // since when the broker has been in reach; zero while it is not
	awake    time.Time     // when the roster last did anything
	blackout bool          // no device is online

	entitlements entitlements
}

// Load reads the fleet. Every device is offline until it reports.
func Load(ctx context.Context, db Database, history History, counter Counter, log *slog.Logger) (*Roster, error) {
	all, err := db.Load(ctx)
	if err != nil {
		return nil, err
	}
	r := &Roster{db: db, history: history, counter: counter, log: log, awake: time.Now(), due: make(chan struct{}, 1), stirred: make(chan struct{}, 1),
		devices: map[string]*device{}, names: map[string]*device{}, outbox: map[*device]bool{}}
	r.entitlements = loadEntitlements(all.Entitlements)
	for _, d := range all.Devices {
		r.addDevice(d)
		counter.Witness(max(d.Status.Sequence, d.Status.LastOrder))
	}
	for _, record := range all.Rollouts {
		ro, err := newRollout(record)
		if err != nil {
			return nil, err
		}
		ro.numberByDate()
		counter.Witness(max(ro.Order, ro.WithdrawnAt))
		r.addRollout(ro)
	}
	for _, m := range all.Members {
		if ro, err := r.rollout(m.Rollout); err == nil {
			ro.members[m.Device] = m
		}
	}
	for _, f := range all.Failures {
		if d := r.devices[f.Device]; d != nil {
			d.failures[f.Rollout] = f.Reason
		}
	}
	r.forgetFuture()
	return r, nil
}

// Step does once, on the caller's goroutine, what Run does each second. A simulation calls it in place of Run.
func (r *Roster) Step(ctx context.Context) {
	r.tick()
	r.judge(ctx)
	r.saveReports(false)
}

// Run moves rollouts on, notices silence and saves, until ctx ends.
func (r *Roster) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer r.saveReports(true)
	defer work.Wait()
	for _, chore := range []func(){r.tick, func() { r.judge(ctx) }, func() { r.saveReports(false) }} {
		work.Go(func() {
			for ticks := time.Tick(time.Second); ctx.Err() == nil; {
				select {
				case <-ctx.Done():
				case <-ticks:
					chore()
				}
			}
		})
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.stirred:
		}
		began := time.Now()
		r.mu.Lock()
		r.advance()
		r.mu.Unlock()
		time.Sleep(min(stepGap+10*time.Since(began), time.Second))
	}
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Due is ready when Outbox may have something to send.
func (r *Roster) Due() <-chan struct{} { return r.due }

// Outbox takes the assignments that wait to be sent.
func (r *Roster) Outbox() (assignments []ota.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for d := range r.outbox {
		assignments = append(assignments, ota.Assignment{Device: d.ID, Sequence: d.sequence, Releases: d.releases, Remove: d.remove, Settings: d.settings,
			RemoveOrders: d.removeOrders, Recalls: d.recalls})
	}
	clear(r.outbox)
	return assignments
}

func (r *Roster) send(d *device) {
	d.sent, r.outbox[d] = time.Now(), true
	raise(r.due)
}

func (r *Roster) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noticePause()
	for _, d := range r.byName {
		switch {
		case !d.online:
		case time.Since(d.LastSeen) > d.patience():
			r.setOffline(d, "silent")
		case !d.acknowledged() && time.Since(d.sent) > resendAfter<<min(d.resends, maxResendDoublings):
			d.resends++
			r.send(d)
		}
	}
	r.advance()
}

// saveReports writes outside the lock, since reports keep coming meanwhile.
func (r *Roster) saveReports(all bool) {
	var saving []*device
	var changes store.Records
	r.mu.Lock()
	for _, d := range r.byName {
		if d.unsaved && (all || len(saving) < maxReportsSaved && !time.Now().Before(d.saveDue)) {
			d.unsaved, d.saveDue = false, time.Now().Add(saveReportEvery)
			saving, changes.Devices = append(saving, d), append(changes.Devices, d.Device)
		}
	}
	r.mu.Unlock()
	if len(saving) == 0 {
		return
	}
	if err := r.db.Save(context.Background(), changes); err != nil {
		r.log.Error("cannot save the devices' reports; trying again", "error", err)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, d := range saving {
			d.unsaved = true
		}
	}
}

// save keeps what it cannot write for the next time, so a full disk does not stop the fleet.
func (r *Roster) save() error {
	for _, ro := range r.rollouts {
		if ro.unsaved {
			r.unsaved.Rollouts = append(r.unsaved.Rollouts, ro.Rollout)
		}
	}
	changes := r.unsaved
	r.unsaved.Rollouts = nil
	if changes.Empty() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	if err := r.db.Save(ctx, changes); err != nil {
		r.log.Error("cannot write to the database; trying again", "error", err)
		return err
	}
	r.unsaved = store.Records{}
	for _, ro := range r.rollouts {
		ro.unsaved = false
	}
	return nil
}

func (r *Roster) rollout(id int64) (*rollout, error) {
	i, found := slices.BinarySearchFunc(r.rollouts, id, func(ro *rollout, id int64) int { return int(ro.ID - id) })
	if !found {
		return nil, refuse(ErrUnknown, "there is no rollout %d: 'edgectl rollouts' lists them", id)
	}
	return r.rollouts[i], nil
}
