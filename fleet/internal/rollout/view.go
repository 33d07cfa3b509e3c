package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
	"edged/internal/protocol"
)

// DescribeDevice returns a device as operators see it, with each change that it should have and lacks.
func (s State) DescribeDevice(d Device, now time.Time) api.Device {
	updates := []protocol.Update{}
	for _, t := range s.tracks {
		i := slices.IndexFunc(t.rollouts, func(ro *rollout) bool { return ro.matches(d) })
		if i < 0 {
			continue
		}
		newest := t.rollouts[i]
		target := t.progress(newest, d)
		arrived := target.State == protocol.Serving && !target.Kept
		calledOff := target.State == api.Waiting && !newest.live()
		if !arrived && !calledOff {
			updates = append(updates, protocol.Update{Model: newest.Model, Version: newest.Version, Rollout: newest.ID,
				State: target.State, Reason: target.Reason, DoneBytes: target.Done, TotalBytes: target.Total})
		}
	}
	return d.Describe(devices.Standing{Updates: updates, Problem: d.problem(), DateOf: s.dateOf}, now)
}

// dateOf returns when a rollout that exists ended, or else began.
func (s State) dateOf(id int64) time.Time {
	ro := s.get(id)
	if ro.Ended.IsZero() {
		return ro.Started
	}
	return ro.Ended
}

// Describe reports on one rollout, and on each of its targets.
func (s State) Describe(id int64, fleet Fleet) (api.Rollout, error) {
	ro := s.get(id)
	if ro == nil {
		return api.Rollout{}, unknownRollout(id)
	}
	view := s.summarize(ro, fleet)
	view.Verdict = ro.Verdict
	view.Targets = make([]api.Target, 0, view.Counts.Targets)
	t := s.trackOf(ro)
	for _, d := range fleet.Devices {
		if ro.matches(d) {
			view.Targets = append(view.Targets, t.progress(ro, d))
		}
	}
	return view, nil
}

// List returns at most limit rollouts, newest first, from below an ID or from the newest if that is 0.
func (s State) List(fleet Fleet, before int64, limit int) []api.Rollout {
	list := []api.Rollout{}
	for _, ro := range slices.Backward(s.rollouts) {
		if len(list) < limit && (before <= 0 || ro.ID < before) {
			list = append(list, s.summarize(ro, fleet))
		}
	}
	return list
}

// Current lists the rollouts that are under way, and the latest of each model and setting, newest first.
func (s State) Current(fleet Fleet) []api.Rollout {
	list := []api.Rollout{}
	for _, ro := range slices.Backward(s.rollouts) {
		if ro.moving() || s.trackOf(ro).rollouts[0] == ro {
			list = append(list, s.summarize(ro, fleet))
		}
	}
	return list
}

// shownState calls a rollout superseded as soon as a later one stands to replace it.
func (t track) shownState(ro *rollout) string {
	replaced := slices.ContainsFunc(t.successors(ro), func(newer *rollout) bool { return newer.covers(ro) && !newer.sameChange(ro) })
	if ro.live() && replaced {
		return api.Superseded
	}
	return ro.State
}

func (s State) summarize(ro *rollout, fleet Fleet) api.Rollout {
	t := s.trackOf(ro)
	view := api.Rollout{ID: ro.ID, Kind: ro.Kind, Model: ro.Model, Version: ro.Version, Digest: ro.Digest, State: t.shownState(ro), Reason: ro.Reason,
		Plan: ro.Plan, Wave: ro.Wave + 1, Done: ro.Done, Retrying: ro.Retrying, Started: ro.Started.UTC(), Ended: ro.Ended.UTC(),
		EndsEarly: ro.EndsEarly, HaltedBy: ro.HaltedBy, Accepts: ro.Accepts}
	if ro.live() && !ro.SoakBegan.IsZero() {
		view.SoakEnds = ro.SoakBegan.Add(ro.soak).UTC()
		view.Awaits = ro.looked.awaits
	}
	if ro.Done {
		view.Unjudged = ro.unjudged()
	}
	for _, d := range fleet.Devices {
		if !ro.matches(d) {
			continue
		}
		view.Counts.Targets++
		switch target := t.progress(ro, d); {
		case target.State == protocol.Serving:
			view.Counts.Serving++
		case target.Rejected():
			view.Counts.Rejected++
		case target.State == api.Waiting:
			view.Counts.Waiting++
		default:
			view.Counts.Updating++
		}
	}
	return view
}

// Releases lists what has been rolled out, by model and then newest first.
func (s State) Releases(fleet Fleet) []api.Release {
	serving := map[string]int{}
	for _, d := range fleet.Devices {
		for _, m := range d.Status.Models {
			serving[m.Digest]++
		}
		if d.Status.Agent != nil {
			serving[d.Status.Agent.Digest]++
		}
	}
	latest := map[string]api.Release{}
	for _, ro := range s.rollouts {
		if ro.Kind != api.KindRelease {
			continue
		}
		t := s.trackOf(ro)
		state := t.shownState(ro)
		if ro.State == api.Open && t.openSuccessor(ro) == nil {
			state = api.Open // it is still what a new device gets
		}
		latest[ro.Digest] = api.Release{Model: ro.Model, Version: ro.Version, Digest: ro.Digest, Devices: serving[ro.Digest],
			Rollout: ro.ID, State: state, Pushed: ro.Started.UTC()}
	}
	releases := slices.AppendSeq([]api.Release{}, maps.Values(latest))
	slices.SortFunc(releases, func(a, b api.Release) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(b.Rollout, a.Rollout))
	})
	return releases
}
