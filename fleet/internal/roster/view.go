package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/wire"
	"edged/ota"
)

// progress says how far d has come with ro. Only the digest in its report counts as serving.
func (d *device) progress(ro *rollout) api.Target {
	target := api.Target{Device: d.Name, Online: d.online, State: api.Waiting}
	reason, failed := d.failures[ro.ID]
	i := slices.IndexFunc(d.Status.Updates, func(u wire.Update) bool { return u.Rollout == ro.ID && u.State != wire.Serving })
	unconfirmed := d.online && !d.acknowledged() && d.isAssigned(ro.ID)
	switch {
	case i >= 0:
		target.State, target.Reason = d.Status.Updates[i].State, d.Status.Updates[i].Reason
	case unconfirmed && d.problem() == "": // it may be about to switch to what it was assigned before
	case d.Status.Serves(ro.Digest):
		target.State = wire.Serving
	case failed:
		target.State, target.Reason = wire.Failed, reason
	case unconfirmed:
		target.State, target.Reason = wire.Refused, d.problem()
	}
	return target
}

func (d *device) isAssigned(rollout int64) bool {
	return slices.ContainsFunc(d.assigned, func(a ota.Assigned) bool { return a.Rollout == rollout })
}

func (d *device) problem() string {
	if !d.online || d.acknowledged() {
		return ""
	}
	return d.Status.Problem
}

func (r *Roster) byName() []*device {
	return slices.SortedFunc(maps.Values(r.devices), func(a, b *device) int { return cmp.Compare(a.Name, b.Name) })
}

// Devices lists the fleet by name.
func (r *Roster) Devices() []api.Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	models := slices.Sorted(maps.Keys(r.models))
	list := []api.Device{}
	for _, d := range r.byName() {
		entry := api.Device{Name: d.Name, ID: d.ID, Online: d.online, Report: d.Status.Report, Updates: []wire.Update{}, Problem: d.problem()}
		entry.Models = append([]wire.ModelReport{}, entry.Models...)
		if !d.LastSeen.IsZero() {
			entry.LastSeen = new(d.LastSeen.UTC().Truncate(time.Second))
		}
		for _, model := range models {
			newest := r.models[model][0]
			target := d.progress(newest)
			if target.State == wire.Serving || target.State == api.Waiting && newest.State == api.Halted {
				continue
			}
			entry.Updates = append(entry.Updates, wire.Update{Model: model, Version: newest.Version, Rollout: newest.ID, State: target.State, Reason: target.Reason})
		}
		list = append(list, entry)
	}
	return list
}

// Rollout reports on one rollout.
func (r *Roster) Rollout(id int64) (api.Rollout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, history := range r.models {
		if i := slices.IndexFunc(history, func(ro *rollout) bool { return ro.ID == id }); i >= 0 {
			return r.describe(history[i]), nil
		}
	}
	return api.Rollout{}, refuse(ErrUnknown, "there is no rollout %d", id)
}

func (r *Roster) describe(ro *rollout) api.Rollout {
	view := api.Rollout{ID: ro.ID, Model: ro.Model, Version: ro.Version, Digest: ro.Digest, State: ro.State, Reason: ro.Reason, Targets: []api.Target{}}
	if r.models[ro.Model][0].Digest != ro.Digest && ro.State != api.Halted {
		view.State = api.Superseded
	}
	for _, d := range r.byName() {
		view.Targets = append(view.Targets, d.progress(ro))
	}
	return view
}
