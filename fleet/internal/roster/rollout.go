package roster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/wire"
	"edged/ota"
)

type rollout = store.Rollout

func (r *Roster) addRollout(record store.Rollout) *rollout {
	r.models[record.Model] = slices.Insert(r.models[record.Model], 0, &record)
	r.lastRollout = record.ID
	return &record
}

// Start rolls a release out. Asking again for a rollout that is going well
// changes nothing; after a refusal, it makes every device try again.
func (r *Roster) Start(ctx context.Context, release ota.Release, allAtOnce bool) (api.Rollout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	history := r.models[release.Name]
	if len(history) == 0 && len(r.models) >= wire.MaxModels {
		return api.Rollout{}, refuse(ErrConflict, "the fleet has reached its limit of %d models: push this as a version of one of them", wire.MaxModels)
	}
	if len(history) > 0 && history[0].Digest == release.Digest && !r.troubled(history[0]) && (!allAtOnce || history[0].State == api.Open) {
		return r.describe(history[0]), nil
	}
	record := store.Rollout{ID: r.lastRollout + 1, Model: release.Name, Version: release.Version, Digest: release.Digest, State: api.Canary}
	if allAtOnce || r.anyDevice(func(d *device) bool { return d.online && d.Status.Serves(release.Digest) }) {
		record.State = api.Open
	}
	if err := r.db.Save(context.WithoutCancel(ctx), store.Records{Rollouts: []store.Rollout{record}}); err != nil {
		return api.Rollout{}, err
	}
	started := r.addRollout(record)
	r.log.Info("rollout started", "model", record.Model, "version", record.Version)
	r.advance(nil)
	r.reassignAll()
	return r.describe(started), nil
}

func (r *Roster) anyDevice(test func(*device) bool) bool {
	for _, d := range r.devices {
		if test(d) {
			return true
		}
	}
	return false
}

func (r *Roster) troubled(ro *rollout) bool {
	return ro.State == api.Halted || r.anyDevice(func(d *device) bool { return d.progress(ro).Rejected() })
}

// recordFailures believes a device only about what it was assigned.
func (r *Roster) recordFailures(d *device) {
	for _, update := range d.Status.Updates {
		_, known := d.failures[update.Rollout]
		if update.State != wire.Failed || known || !d.isAssigned(update.Rollout) {
			continue
		}
		d.failures[update.Rollout] = update.Reason
		r.unsaved.Failures = append(r.unsaved.Failures, store.Failure{Device: d.ID, Rollout: update.Rollout, Reason: update.Reason})
		r.log.Warn("release failed", "device", d.Name, "model", update.Model, "version", update.Version, "reason", update.Reason)
		r.save()
	}
}

// advance moves on the rollouts that still matter, given a device that has just reported, if any.
func (r *Roster) advance(reporter *device) {
	changed := false
	for _, history := range r.models {
		for _, ro := range history {
			if ro.State == api.Open {
				break
			}
			if next := r.judge(*ro, reporter); next != *ro {
				if next.State != ro.State {
					r.log.Info("rollout "+next.State, "model", ro.Model, "version", ro.Version, "reason", next.Reason)
				}
				*ro, changed = next, true
				r.unsaved.Rollouts = append(r.unsaved.Rollouts, next)
			}
			if ro.State != api.Halted {
				break
			}
		}
	}
	if changed {
		r.save()
		r.reassignAll()
	}
}

// judge returns what a rollout that is not yet open should become.
func (r *Roster) judge(ro rollout, reporter *device) rollout {
	canary := r.devices[ro.Canary]
	switch {
	case reporter != nil && reporter.Status.Serves(ro.Digest) && (ro.State == api.Canary || reporter == canary):
		ro.State, ro.Reason = api.Open, ""
	case ro.State == api.Halted:
	case canary != nil && canary.progress(&ro).Rejected():
		ro.State, ro.Reason = api.Halted, fmt.Sprintf("%s: %s", canary.Name, canary.progress(&ro).Reason)
	case canary == nil || !canary.online:
		for _, d := range r.devices {
			if d.online && (canary == nil || !canary.online || d.Name < canary.Name) {
				canary, ro.Canary = d, d.ID
			}
		}
	}
	return ro
}

// choose returns the newest rollout of a model that is open to d and has not failed on it.
func (d *device) choose(history []*rollout) *rollout {
	overtaken := false // by a newer rollout that is still on trial
	for _, ro := range history {
		_, failed := d.failures[ro.ID]
		if !failed && (ro.State == api.Open || ro.Canary == d.ID && !overtaken) {
			return ro
		}
		overtaken = overtaken || ro.State == api.Canary
	}
	return nil
}

func (r *Roster) reassignAll() {
	for _, d := range r.devices {
		if d.online {
			r.reassign(d)
		}
	}
}

func (r *Roster) reassign(d *device) {
	var assigned []ota.Assigned
	for _, model := range slices.Sorted(maps.Keys(r.models)) {
		if ro := d.choose(r.models[model]); ro != nil {
			assigned = append(assigned, ota.Assigned{Release: ota.Release{Name: model, Version: ro.Version, Digest: ro.Digest}, Rollout: ro.ID})
		}
	}
	if !slices.Equal(assigned, d.assigned) {
		d.assigned = assigned
		d.renumber()
		r.send(d)
	}
}
