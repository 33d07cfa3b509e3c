package roster

import (
	"maps"
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/ota"
)

// assignment is what one device should have. Its parts are replaced whole, never changed in place.
type assignment struct {
	releases     []ota.Assigned
	remove       []string
	removeOrders map[string]int64
	recalls      []protocol.Recall
	settings     map[string]string
	rollouts     []int64 // that it comes from
}

func (a assignment) equal(b assignment) bool {
	return slices.Equal(a.releases, b.releases) && slices.Equal(a.remove, b.remove) && maps.Equal(a.removeOrders, b.removeOrders) &&
		slices.Equal(a.recalls, b.recalls) && maps.Equal(a.settings, b.settings)
}

// track is the rollouts of one model, or of one setting.
type track struct {
	key      string
	rollouts []*rollout // newest first
}

func (r *Roster) assignmentFor(d *device) (a assignment) {
	for _, t := range r.tracks {
		ro := t.choose(d)
		a.recalls = append(a.recalls, t.recalls(d, ro)...)
		if ro == nil {
			continue
		}
		switch a.rollouts = append(a.rollouts, ro.ID); {
		case ro.Kind == api.KindRelease:
			a.releases = append(a.releases, ro.assigned())
		case ro.Kind == api.KindRemoval:
			if a.removeOrders == nil {
				a.removeOrders = map[string]int64{}
			}
			a.remove = append(a.remove, ro.Model)
			a.removeOrders[ro.Model] = ro.Order
		case ro.Version != "":
			if a.settings == nil {
				a.settings = map[string]string{}
			}
			a.settings[ro.Model] = ro.Version
		}
	}
	return a
}

// choose returns the newest rollout that is open to d and has not failed on it.
func (t *track) choose(d *device) *rollout {
	for _, ro := range t.rollouts {
		if !d.failed(ro) && ro.admits(d) {
			return ro
		}
	}
	return nil
}

func (d *device) failed(ro *rollout) bool {
	_, failed := d.failures[ro.ID]
	return failed
}

// assigned leaves a build of edged without a number, since only the controller orders those.
func (ro *rollout) assigned() ota.Assigned {
	a := ota.Assigned{Release: ota.Release{Name: ro.Model, Version: ro.Version, Digest: ro.Digest}, Rollout: ro.ID}
	if protocol.AgentArch(ro.Model) == "" {
		a.Order = ro.Order
	}
	return a
}

// reportedIn tells an update for this rollout from one for another that had its ID before a restore.
func (ro *rollout) reportedIn(u protocol.Update) bool {
	return u.Rollout == ro.ID && u.Model == ro.Model && u.Version == ro.Version
}

func (r *Roster) reassignAll() {
	for _, d := range r.byName {
		r.reassign(d)
	}
}

func (r *Roster) reassign(d *device) {
	if !d.online {
		return
	}
	next := r.assignmentFor(d)
	changed := !next.equal(d.assignment)
	d.assignment = next
	if changed {
		r.recordAssigned(d)
		r.renumber(d)
		r.send(d)
	}
}

// has reports whether d's last report shows the change.
func (d *device) has(ro *rollout) bool {
	switch {
	case ro.Kind == api.KindRelease:
		return d.Status.Serves(ro.Digest)
	case ro.Kind == api.KindRemoval:
		return !slices.ContainsFunc(d.Status.Models, func(m protocol.ModelReport) bool { return m.Name == ro.Model })
	case d.Status.Settings == nil:
		return ro.Version == ""
	}
	return d.Status.Settings.Applied[ro.Model] == ro.Version
}

// progress says how far d has come with ro. Only its report of what it has counts as serving.
func (d *device) progress(ro *rollout) api.Target {
	target := api.Target{Device: d.Name, Online: d.online, State: api.Waiting}
	if m, isMember := ro.members[d.ID]; isMember {
		target.Wave = m.Wave + 1
	}
	reason, failed := d.failures[ro.ID]
	i := slices.IndexFunc(d.Status.Updates, func(u protocol.Update) bool { return ro.reportedIn(u) && u.State != protocol.Serving })
	assigned := d.online && slices.Contains(d.rollouts, ro.ID)
	unconfirmed := assigned && !d.acknowledged()
	switch {
	case i >= 0:
		u := d.Status.Updates[i]
		target.State, target.Reason, target.Done, target.Total = u.State, u.Reason, u.DoneBytes, u.TotalBytes
	case failed:
		target.State, target.Reason = protocol.Failed, reason
	case unconfirmed && d.refusal() == "": // it may be about to switch to what it was assigned before
	case d.keeps(ro):
		target.State, target.Reason, target.Kept = protocol.Serving, keptReason, true
	case d.has(ro):
		target.State = protocol.Serving
	case ro.live() && d.overtaken(ro):
		target.Reason = overtakenReason
	case unconfirmed:
		target.State, target.Reason = protocol.Refused, d.problem()
	case assigned && ro.Kind != api.KindRelease && d.Status.Settings == nil:
		target.State, target.Reason = protocol.Refused, tooOld
	case assigned && ro.Kind == api.KindSetting && d.Status.Settings.Refused[ro.Model] != "":
		target.State, target.Reason = protocol.Refused, d.Status.Settings.Refused[ro.Model]
	}
	return target
}

const tooOld = "its edged is too old to take settings or removals: upgrade it"

func (d *device) problem() string {
	if !d.online || d.acknowledged() {
		return ""
	}
	return d.Status.Problem
}
