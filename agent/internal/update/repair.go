package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/ota"
)

// Every stored release is hashed again this soon after a start and then this often, so that it is whole when it is needed.
const firstScrub, scrubEvery = 10 * time.Minute, 24 * time.Hour

var loadDelay = backoff.Delay{First: 2 * time.Second, Longest: 5 * time.Minute}

// fault is what is wrong with a release that the device has served. The updater's lock guards it.
type fault struct {
	cause   error
	damaged bool // its files need a repair
	mended  bool // they have had it, and it has yet to be loaded
	blocks  bool // it must be loaded afresh before it counts as serving
	losses  int  // workers lost while loading it

	loadDue, repairDue     time.Time
	loadDelay, repairDelay backoff.Delay
	repairErr              error
}

// faultOf needs u.mu.
func (u *Updater) faultOf(r ota.Release) *fault {
	if u.faults[r] == nil {
		u.faults[r] = &fault{loadDelay: u.delay(loadDelay), repairDelay: u.delay(retryDelay)}
	}
	return u.faults[r]
}

// noteFault puts the next attempt to load r off, and returns how many workers that has cost so far.
func (u *Updater) noteFault(r ota.Release, cause error, damaged bool) (losses int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f := u.faultOf(r)
	if !f.blocks || f.damaged != damaged {
		u.changed()
	}
	f.cause = cause
	f.damaged = damaged
	f.mended = false
	f.blocks = true
	f.loadDue = time.Now().Add(f.loadDelay.Next())
	if lostWorker(cause) {
		f.losses++
	}
	raise(u.wake)
	return f.losses
}

func (u *Updater) clearFault(r ota.Release) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.faults[r] != nil {
		delete(u.faults, r)
		u.changed()
	}
}

// whole hashes a release. Damage is never the release's own fault, so it is noted for repair.
func (u *Updater) whole(r ota.Release) bool {
	err := u.store.Verify(r)
	if err != nil {
		u.noteFault(r, fmt.Errorf("the stored copy of %s is damaged: %w", r, err), true)
	}
	return err == nil
}

// blockage says why r cannot serve, if it cannot.
func (u *Updater) blockage(r ota.Release) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if f := u.faults[r]; f != nil && f.blocks {
		return f.cause
	}
	return nil
}

func (u *Updater) blocked(r ota.Release) bool { return u.blockage(r) != nil }

func (u *Updater) mayLoad(r ota.Release) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	f := u.faults[r]
	return f == nil || !time.Now().Before(f.loadDue)
}

// state is how the update to a release with this fault is reported.
func (f *fault) state() (state string, cause error) {
	switch {
	case f.mended:
		return protocol.Activating, nil
	case !f.damaged:
		return protocol.Refused, f.cause
	case f.repairErr == nil || errors.Is(f.repairErr, ErrLink):
		return protocol.Delayed, f.cause
	}
	return protocol.Refused, fmt.Errorf("%w, and cannot be repaired: %w", f.cause, f.repairErr)
}

// faulty needs u.mu. It lists the releases with a fault, always in the same order.
func (u *Updater) faulty() []ota.Release {
	return slices.SortedFunc(maps.Keys(u.faults), func(a, b ota.Release) int { return cmp.Compare(a.Digest, b.Digest) })
}

// reviewFaults forgets those of releases that the device has given up, shows the damage, and reports whether any is left.
func (u *Updater) reviewFaults() (left bool) {
	damage := []error{u.ledger.Garbled()}
	u.mu.Lock()
	for _, r := range u.faulty() {
		_, stored := u.ledger.Holds(r)
		if !stored && !u.wants(r) {
			delete(u.faults, r)
		} else if f := u.faults[r]; f.damaged && stored {
			_, cause := f.state()
			damage = append(damage, cause)
		}
	}
	left = len(u.faults) > 0
	u.mu.Unlock()
	u.config.Problems.Set(problem.Damaged, "", errors.Join(damage...))
	return left
}

// scrub finds damage in releases that have no worker to show it.
func (u *Updater) scrub() {
	u.staging.Lock()
	defer u.staging.Unlock()
	u.scrubDue = time.Now().Add(scrubEvery)
	for _, name := range u.ledger.Models() {
		for _, e := range u.ledger.Choices(name) {
			if e.Deleted {
				continue
			}
			if err := u.store.Verify(e.Release); err != nil {
				u.mu.Lock()
				f := u.faultOf(e.Release)
				f.cause = fmt.Errorf("the stored copy of %s is damaged: %w", e.Release, err)
				f.damaged = true
				f.mended = false
				u.mu.Unlock()
				raise(u.wakeOverseer)
			}
		}
	}
}

// nextRepair returns the damaged release whose repair is due first, if the controller is there to ask.
func (u *Updater) nextRepair() (first ota.Release, due time.Time, found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.online == nil || u.online.Err() != nil {
		return first, due, false
	}
	for _, r := range u.faulty() {
		if f := u.faults[r]; f.damaged && (!found || f.repairDue.Before(due)) {
			first, due, found = r, f.repairDue, true
		}
	}
	return first, due, found
}

// repair mends a release from the controller and the other releases. One whose files were given up must still be signed.
func (u *Updater) repair(ctx context.Context, r ota.Release) {
	u.staging.Lock()
	defer u.staging.Unlock()
	u.mu.Lock()
	online, source := u.online, u.source
	u.mu.Unlock()
	supply, cancel := context.WithCancel(online)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	u.collect() // on a full disk, this may be what makes room
	fetch := u.store.StageWith
	if _, stored := u.ledger.Holds(r); stored {
		fetch = u.store.Repair
	} else if !u.wants(r) {
		u.clearFault(r)
		return
	}
	err := u.download(supply, source, r, u.stageOptions(), fetch)
	if err == nil {
		u.ledger.Fetched(r)
		u.config.Log.Info("the release is whole again", "model", r.Name, "version", r.Version)
	} else if supply.Err() != nil {
		err = ErrLink
	}
	u.noteRepair(r, err)
	raise(u.wakeOverseer)
}

func (u *Updater) noteRepair(r ota.Release, outcome error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f := u.faults[r]
	switch {
	case f == nil:
	case outcome != nil:
		f.repairErr = outcome
		f.repairDue = time.Now().Add(f.repairDelay.Next())
	case f.blocks:
		f.repairErr = nil
		f.repairDue = time.Now().Add(f.repairDelay.Next()) // a card that rots again at once must not keep the link busy
		f.loadDue = time.Time{}
		f.mended = true
		f.damaged = false
	default:
		delete(u.faults, r)
	}
	u.changed()
}
