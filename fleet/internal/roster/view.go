package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/internal/protocol"
)

// Devices lists the devices that where matches, by name.
func (r *Roster) Devices(where selector.Selector) []api.Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := make([]api.Device, 0, len(r.byName))
	for _, d := range r.byName {
		if where.Matches(d.fact) {
			list = append(list, r.entry(d))
		}
	}
	return list
}

// Device finds a device by its name or ID.
func (r *Roster) Device(name string) (api.Device, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.device(name)
	if err != nil {
		return api.Device{}, err
	}
	return r.entry(d), nil
}

var none = map[string]string{}

func (r *Roster) entry(d *device) api.Device {
	entry := api.Device{Name: d.Name, ID: d.ID, Online: d.online, Report: d.Status.Report, Updates: []protocol.Update{}, Problem: d.problem(),
		Labels: d.Labels, Settings: none, Spool: d.Status.Spool}
	if entry.Models == nil {
		entry.Models = []protocol.ModelReport{}
	}
	if entry.Labels == nil {
		entry.Labels = none
	}
	if s := d.Status.Settings; s != nil && s.Applied != nil {
		entry.Settings = s.Applied
	}
	if !d.LastSeen.IsZero() {
		entry.LastSeen = new(d.LastSeen.UTC().Truncate(time.Second))
	}
	for _, t := range r.tracks {
		i := slices.IndexFunc(t.rollouts, func(ro *rollout) bool { return ro.matches(d) })
		if i < 0 {
			continue
		}
		newest := t.rollouts[i]
		if target := d.progress(newest); target.Kept || target.State != protocol.Serving && (target.State != api.Waiting || newest.live()) {
			entry.Updates = append(entry.Updates, protocol.Update{Model: newest.Model, Version: newest.Version, Rollout: newest.ID,
				State: target.State, Reason: target.Reason, DoneBytes: target.Done, TotalBytes: target.Total})
		}
	}
	entry.Alerts = d.alerts(entry)
	return entry
}

// Rollout reports on one rollout, and on each of its targets.
func (r *Roster) Rollout(id int64) (api.Rollout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ro, err := r.rollout(id)
	if err != nil {
		return api.Rollout{}, err
	}
	return r.describe(ro, true), nil
}

// Rollouts lists at most limit rollouts, newest first, from below an ID or from the newest if that is 0.
func (r *Roster) Rollouts(before int64, limit int) []api.Rollout {
	return r.pick(func(ro *rollout, picked int) bool { return picked < limit && (before <= 0 || ro.ID < before) })
}

// Current lists the rollouts that are under way, and the latest of each model and setting, newest first.
func (r *Roster) Current() []api.Rollout {
	return r.pick(func(ro *rollout, _ int) bool { return ro.moving() || ro.track.rollouts[0] == ro })
}

func (r *Roster) pick(wanted func(ro *rollout, picked int) bool) []api.Rollout {
	var picked []*rollout
	r.mu.Lock()
	for _, ro := range slices.Backward(r.rollouts) {
		if wanted(ro, len(picked)) {
			picked = append(picked, ro)
		}
	}
	r.mu.Unlock()
	list := []api.Rollout{}
	for _, ro := range picked { // each goes through the whole fleet, so reports get their turn in between
		r.mu.Lock()
		list = append(list, r.describe(ro, false))
		r.mu.Unlock()
	}
	return list
}

// shownState calls a rollout superseded as soon as a later one stands to replace it.
func (ro *rollout) shownState() string {
	if ro.live() && slices.ContainsFunc(ro.successors(), func(newer *rollout) bool { return newer.covers(ro) && !newer.sameChange(ro) }) {
		return api.Superseded
	}
	return ro.State
}

func (r *Roster) describe(ro *rollout, withTargets bool) api.Rollout {
	view := api.Rollout{ID: ro.ID, Kind: ro.Kind, Model: ro.Model, Version: ro.Version, Digest: ro.Digest, State: ro.shownState(), Reason: ro.Reason,
		Plan: ro.Plan, Wave: ro.Wave + 1, Done: ro.Done, Retrying: ro.Retrying, Started: ro.Started.UTC(), Ended: ro.Ended.UTC()}
	if ro.live() && !ro.SoakBegan.IsZero() {
		view.SoakEnds = ro.SoakBegan.Add(ro.soak).UTC()
	}
	if withTargets {
		view.Targets, view.Trial = []api.Target{}, ro.Trial
	}
	for _, d := range r.byName {
		if !ro.matches(d) {
			continue
		}
		target := d.progress(ro)
		switch view.Counts.Targets++; {
		case target.State == protocol.Serving:
			view.Counts.Serving++
		case target.Rejected():
			view.Counts.Rejected++
		case target.State == api.Waiting:
			view.Counts.Waiting++
		default:
			view.Counts.Updating++
		}
		if withTargets {
			view.Targets = append(view.Targets, target)
		}
	}
	return view
}

// Releases lists what has been rolled out, by model and then newest first.
func (r *Roster) Releases() []api.Release {
	r.mu.Lock()
	defer r.mu.Unlock()
	serving := map[string]int{}
	for _, d := range r.byName {
		for _, m := range d.Status.Models {
			serving[m.Digest]++
		}
		if agent := d.Status.Agent; agent != nil {
			serving[agent.Digest]++
		}
	}
	latest := map[string]api.Release{}
	for _, ro := range r.rollouts {
		if ro.Kind == api.KindRelease {
			state := ro.shownState()
			if ro.State == api.Open && !slices.ContainsFunc(ro.successors(), func(newer *rollout) bool { return newer.covers(ro) && newer.State == api.Open }) {
				state = api.Open // it is still what a new device gets
			}
			latest[ro.Digest] = api.Release{Model: ro.Model, Version: ro.Version, Digest: ro.Digest, Devices: serving[ro.Digest],
				Rollout: ro.ID, State: state, Pushed: ro.Started.UTC()}
		}
	}
	return append([]api.Release{}, slices.SortedFunc(maps.Values(latest), func(a, b api.Release) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(b.Rollout, a.Rollout))
	})...)
}
