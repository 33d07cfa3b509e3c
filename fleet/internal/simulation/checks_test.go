package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// An order to go back needs no download, so it takes no longer than this to reach a device that the controller can hear.
const goingBackTakes = 2 * time.Minute

// record is what the checks know of a device, apart from what its own ledger says.
type record struct {
	served   map[string][]*release // by model, the latest last; emptied when the model is retired
	proven   map[*release]bool
	rotted   map[*release]bool
	recalled map[*release]bool // it has been told that these were withdrawn
	left     map[*release]bool // and has since served another
	mayHold  map[*release]bool // it lost power while it imported these

	inTouchSince  time.Time
	relabelled    bool
	ownFileRotted bool
	deaths        int
}

func newRecord() record {
	return record{served: map[string][]*release{}, proven: map[*release]bool{}, rotted: map[*release]bool{},
		recalled: map[*release]bool{}, left: map[*release]bool{}, mayHold: map[*release]bool{}}
}

func (o *order) is(stored store.Rollout) bool {
	return stored.Model == o.model && (o.release == nil && stored.Digest == "" || o.release != nil && stored.Digest == o.release.Digest)
}

// check runs after every action and every tick.
func (w *world) check() {
	w.watchRollouts()
	for _, d := range w.devices {
		if !d.connected() || w.lossy() || !w.controller.reachable() || d.inTouchSince.IsZero() {
			d.inTouchSince = time.Now()
		}
		for _, model := range w.models {
			d.checkAnswers(model)
			d.checkGoesBack(model)
		}
	}
}

// watchRollouts notes halts and rollbacks, and requires a reason for each halt.
func (w *world) watchRollouts() {
	unheard := w.lossy() || slices.ContainsFunc(w.devices, func(d *device) bool { return time.Now().Before(d.offlineUntil) })
	for _, o := range w.operator.orders {
		stored, known := w.controller.db.rollouts[o.rollout]
		if !known {
			continue
		}
		// With the controller's network down, a lone device, or one that has only just switched, looks as if the release had silenced it.
		if unheard || time.Now().Before(w.controller.isolatedUntil) && w.silenceIsAmbiguous() {
			o.absences += 2
		}
		if stored.State != o.state && o.state != "" {
			w.log("rollout %d is %s %s", o.rollout, stored.State, stored.Reason)
		}
		o.state = stored.State
		halted := stored.State == api.Halted && !stored.Retrying
		if !o.withdrawn.IsZero() || !halted && stored.State != api.RolledBack {
			continue
		}
		o.withdrawn = time.Now()
		flawed := o.release != nil && o.release.flaw != healthy
		silenced := o.absences >= 2 && strings.Contains(stored.Reason, "silent")
		haltedBefore := w.operator.restored && strings.Contains(stored.Reason, "forgotten")
		if halted && !flawed && !silenced && !haltedBefore {
			w.fail("rollout %d is healthy, but has halted: %s", o.rollout, stored.Reason)
		}
	}
}

func (w *world) silenceIsAmbiguous() bool {
	if len(w.devices) == 1 {
		return true
	}
	for _, m := range w.controller.db.members {
		if m.Since.IsZero() || time.Since(m.Since) < 2*time.Minute {
			return true
		}
	}
	return false
}

// withdrawn reports whether some order for r was halted or rolled back, and whether all were.
func (o *operator) withdrawn(r *release) (some, all bool) {
	all = true
	for _, given := range o.orders {
		if given.release == r {
			some = some || !given.withdrawn.IsZero()
			all = all && !given.withdrawn.IsZero()
		}
	}
	return some, some && all
}

// good reports whether the device's copy of r is one that it can be expected to serve.
func (d *device) good(r *release) bool {
	withdrawn, _ := d.w.operator.withdrawn(r)
	return r.flaw == healthy && !withdrawn && !d.rotted[r]
}

// checkAnswers: a device that held a good release, and was not told to retire it, serves one.
func (d *device) checkAnswers(model string) {
	if serving := d.workers[model]; serving != nil && time.Since(serving.since) > trialTime+3*tick && d.good(serving.release) && len(d.updater.Updates()) > 0 {
		d.proven[serving.release] = !slices.ContainsFunc(d.updater.Updates(), func(u protocol.Update) bool { return u.OnTrial || u.State != protocol.Serving })
	}
	if d.answering(model) != nil {
		return
	}
	served := d.served[model]
	for _, r := range served[max(len(served)-2, 0):] {
		if d.good(r) && exists(d.releaseDir(r)) {
			d.w.fail("%s serves no %s, although it held %s", d.name, model, r)
		}
	}
	// Even a withdrawn release is not taken away while the device has no other.
	if n := len(served); n > 0 && len(d.rotted) == 0 {
		d.w.fail("%s serves no %s, although it last served %s", d.name, model, served[n-1])
	}
}

// checkGoesBack: a rollback reaches a device that is in touch, however full its disk.
func (d *device) checkGoesBack(model string) {
	o, serving := d.w.operator, d.answering(model)
	if serving == nil || o.restored || time.Since(d.inTouchSince) < goingBackTakes {
		return
	}
	served := d.served[model]
	_, rolledBack := o.withdrawn(serving)
	overdue := !slices.ContainsFunc(o.orders, func(given *order) bool {
		return given.release == serving && time.Since(given.withdrawn) < goingBackTakes
	})
	if n := len(served); rolledBack && overdue && n > 1 && d.good(served[n-2]) && exists(d.releaseDir(served[n-2])) {
		d.w.fail("%s still serves %s, which was rolled back, and not %s", d.name, serving, served[n-2])
	}
}

// reopened reports whether the controller has a rollout of r that stands, as when a restore has lost its rollback.
func (w *world) reopened(r *release) bool {
	for _, stored := range w.controller.db.rollouts {
		if stored.Digest == r.Digest && stored.WithdrawnAt == 0 {
			return true
		}
	}
	return false
}

func (d *device) noteRecalls(recalls []protocol.Recall) {
	for _, recall := range recalls {
		for _, r := range d.w.operator.releases {
			_, rolledBack := d.w.operator.withdrawn(r)
			if rolledBack && !d.w.reopened(r) && recall.Withdrawn != 0 && recall.Digest == protocol.ShortDigest(r.Digest) && !d.disk.dead() {
				d.recalled[r] = true
			}
		}
	}
}

// span gives the places of the first and the last order for a release, or with nil for a model's retirement.
func (o *operator) span(model string, r *release) (first, last int) {
	first, last = -1, -1
	for i, given := range o.orders {
		if given.model == model && given.release == r {
			last = i
			if first < 0 {
				first = i
			}
		}
	}
	return first, last
}

// mayGiveWay reports whether there is any reason for the device to leave r for an earlier order.
func (d *device) mayGiveWay(r *release) bool {
	return !d.good(r) || d.relabelled || d.w.operator.onlineRotated || d.w.operator.blind()
}

// checkSwitch: nothing rolled back comes back, and no replay or restore takes a device back in time.
func (d *device) checkSwitch(next *release) {
	o, served := d.w.operator, d.served[next.Name]
	_, rolledBack := o.withdrawn(next)
	forgets := o.restored && (o.onlineRotated || o.blind())
	if rolledBack && d.left[next] && !forgets {
		d.w.fail("%s goes back to %s, which was rolled back", d.name, next)
	}
	if n := len(served); n > 0 && served[n-1] != next {
		current := served[n-1]
		d.w.log("%s switches from %s to %s", d.name, current, next.Version)
		_, nextOrdered := o.span(next.Name, next)
		currentOrdered, _ := o.span(next.Name, current)
		repaired := d.rotted[next] // and the current one only stood in for it
		if nextOrdered < currentOrdered && !d.mayGiveWay(current) && !repaired {
			d.w.fail("%s goes back from %s to %s for no reason", d.name, current, next.Version)
		}
		d.left[current] = d.recalled[current]
		// A release that the device went back from, or found damaged, is no longer its previous one.
		if !d.good(current) {
			served = served[:n-1]
		}
	} else if n == 0 {
		d.w.log("%s serves %s", d.name, next)
	}
	if d.workers[next.Name] == nil || d.workers[next.Name].release != next {
		d.proven[next] = false
	}
	served = slices.DeleteFunc(slices.Clone(served), func(r *release) bool { return r == next })
	d.served[next.Name] = append(served, next)
}

// checkRemoval: only a retirement takes a model away, and only one that came after the release.
func (d *device) checkRemoval(model string) {
	d.w.log("%s removes %s", d.name, model)
	current := d.workers[model].release
	ordered, _ := d.w.operator.span(model, current)
	_, retired := d.w.operator.span(model, nil)
	if retired < 0 || retired < ordered && !d.mayGiveWay(current) {
		d.w.fail("%s removes %s, which was not retired", d.name, current)
	}
	delete(d.served, model)
}

// unmet says what keeps the fleet from being as the operator last asked, if anything.
func (w *world) unmet() string {
	for _, d := range w.devices {
		for _, model := range w.models {
			allowed, known := d.expected(model)
			if known && !slices.Contains(allowed, d.answering(model)) {
				return fmt.Sprintf("%s; for %s it should serve one of %v", d.describe(), model, allowed)
			}
		}
	}
	return ""
}

// expected lists what a device may end up serving, in which nil is nothing. It goes back through the orders
// to the first that must have reached the device. Without one, all that is asked is that it keeps answering.
func (d *device) expected(model string) (allowed []*release, known bool) {
	o := d.w.operator
	later, bundlesHold := 0, !o.onlineRotated && !d.relabelled
	for _, given := range slices.Backward(o.orders) {
		if given.model != model {
			continue
		}
		if given.forgotten {
			return nil, false
		}
		certain := given.state != api.Aborted && given.state != api.Superseded
		if given.rollout == 0 {
			pushedAndWithdrawn, _ := o.withdrawn(given.release)
			certain = given.takenBy[d] && bundlesHold && later < protocol.MaxHeld && !pushedAndWithdrawn
		}
		reaches := given.reaches(d) || d.mayHold[given.release] && given.rollout == 0
		if reaches && given.withdrawn.IsZero() && (given.release == nil || given.release.flaw == healthy) {
			allowed = append(allowed, given.release)
			if certain {
				return allowed, true
			}
		}
		later++
		bundlesHold = bundlesHold && (given.release != nil || later == 1)
	}
	return nil, false
}
