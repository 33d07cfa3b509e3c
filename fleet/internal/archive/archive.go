// Package archive stores the fleet's samples exactly once, thins them out as they age, and reads them back.
package archive

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

const (
	// Samples that arrive within a gap share a commit. It grows with what a commit takes, since larger ones cost less for each sample.
	leastGap, mostGap = 250 * time.Millisecond, 1500 * time.Millisecond
	gapPerCommit      = 20
	// Batches past this much waiting work get no receipt, and their devices send them again.
	maxQueuedSamples = 50_000
	maxRunBytes      = 64
	// Folding yields to new samples after this long.
	foldBudget = 500 * time.Millisecond
	foldEvery  = time.Minute
	// A run's cursor outlives its last sample by this much once the device has moved on to another.
	cursorLifetime = 30 * 24 * time.Hour
)

// Archive is safe for concurrent use.
type Archive struct {
	db    *store.DB
	log   *slog.Logger
	tiers [3]tier

	// Since the controller started: samples stored, samples received again, and samples that devices gave up.
	Stored, Duplicates, Missing atomic.Int64

	mu     sync.Mutex
	queue  []arrival
	queued int
	wake   chan struct{}

	cursors map[string]store.Cursor // each device's latest; only Run uses it
}

type arrival struct {
	device string
	batch  protocol.Batch
}

// New returns an archive that stores nothing until it runs.
func New(db *store.DB, keep Retention, log *slog.Logger) *Archive {
	return &Archive{db: db, log: log, tiers: keep.tiers(), wake: make(chan struct{}, 1), cursors: map[string]store.Cursor{}}
}

// Add bounds and queues a batch from a device that enrolled at the given time.
func (a *Archive) Add(device string, enrolled time.Time, batch protocol.Batch) {
	if batch.Run == "" || len(batch.Run) > maxRunBytes || len(batch.Samples) == 0 {
		return
	}
	batch.Bound()
	date(batch, enrolled, time.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.queued >= maxQueuedSamples {
		return
	}
	a.queue, a.queued = append(a.queue, arrival{device, batch}), a.queued+len(batch.Samples)
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Run stores what is queued until ctx ends, and gives each device's receipt once its samples are durable.
func (a *Archive) Run(ctx context.Context, acknowledge func(device string, receipt protocol.Receipt)) {
	var foldDue, pruneDue time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
		case <-time.After(time.Until(foldDue)):
		}
		began := time.Now()
		cursors, err := a.commit(ctx)
		pause := time.After(min(max(gapPerCommit*time.Since(began), leastGap), mostGap) - time.Since(began))
		a.complain(ctx, "cannot store samples; devices keep them and send them again", err)
		for _, c := range cursors {
			acknowledge(c.Device, protocol.Receipt{Run: c.Run, Through: c.Through})
		}
		if now := time.Now(); !now.Before(foldDue) {
			more, err := a.fold(ctx, now.Add(foldBudget))
			if a.complain(ctx, "cannot thin out old samples", err); !more {
				foldDue = now.Add(foldEvery)
			}
		}
		if now := time.Now(); now.After(pruneDue) {
			pruneDue = now.Add(24 * time.Hour)
			a.complain(ctx, "cannot forget devices' old runs", a.db.PruneCursors(ctx, now.Add(-cursorLifetime)))
		}
		select {
		case <-ctx.Done():
		case <-pause:
		}
	}
}

func (a *Archive) complain(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		a.log.Error(what, "error", err)
	}
}

func (a *Archive) commit(ctx context.Context) (cursors []store.Cursor, err error) {
	a.mu.Lock()
	queue := a.queue
	a.queue, a.queued = nil, 0
	a.mu.Unlock()
	if len(queue) == 0 {
		return nil, nil
	}
	var points []store.Point
	var duplicates, missing int64
	moved := map[[2]string]store.Cursor{}
	for _, in := range queue {
		key := [2]string{in.device, in.batch.Run}
		cursor, found := moved[key]
		if !found {
			if cursor, err = a.cursor(ctx, in.device, in.batch.Run); err != nil {
				return nil, err
			}
		}
		for _, sample := range in.batch.Samples {
			if sample.Number <= cursor.Through {
				duplicates++
				continue
			}
			missing += min(sample.Number-cursor.Through-1, 1<<32)
			cursor.Through = sample.Number
			sample.Number = 0
			sample.UptimeMs = 0
			points = append(points, a.point(0, in.device, sample))
		}
		moved[key] = cursor
	}
	for _, c := range moved {
		cursors = append(cursors, c)
	}
	if err := a.db.AddPoints(ctx, points, cursors); err != nil {
		clear(a.cursors) // the commit may have happened all the same
		return nil, err
	}
	for _, c := range cursors {
		a.cursors[c.Device] = c
	}
	a.Stored.Add(int64(len(points)))
	a.Duplicates.Add(duplicates)
	a.Missing.Add(missing)
	return cursors, nil
}

func (a *Archive) cursor(ctx context.Context, device, run string) (store.Cursor, error) {
	if known := a.cursors[device]; known.Run == run {
		return known, nil
	}
	through, err := a.db.Through(ctx, device, run)
	return store.Cursor{Device: device, Run: run, Through: through}, err
}
