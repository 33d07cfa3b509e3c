package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// draft checks a request, and returns its rollout as asked for: without defaults, and not yet on the roster.
func (r *Roster) draft(request api.RolloutRequest) (*rollout, error) {
	record := store.Rollout{ID: 1, Model: request.Model, Version: request.Version, Digest: request.Digest,
		Course: store.Course{Kind: cmp.Or(request.Kind, api.KindRelease), Plan: request.Plan, MemoryBytes: request.MemoryBytes, DiskBytes: request.DiskBytes, Started: time.Now()}}
	if n := len(r.rollouts); n > 0 {
		record.ID = r.rollouts[n-1].ID + 1
	}
	if err := CheckPlan(request.Plan, request.AllAtOnce); err != nil {
		return nil, refuse(ErrInvalid, "%w", err)
	}
	if request.AllAtOnce {
		record.Waves = []string{everyone}
	}
	switch record.Kind {
	case api.KindRelease:
	case api.KindSetting:
		record.Digest = ""
		if err := new(protocol.Settings).Set(record.Model, record.Version); err != nil && record.Version != "" {
			return nil, refuse(ErrInvalid, "%w", err)
		}
	case api.KindRemoval:
		if record.Version, record.Digest = "", ""; protocol.AgentArch(record.Model) != "" {
			return nil, refuse(ErrInvalid, "edged cannot be removed from a device: roll its build back instead")
		}
	default:
		return nil, refuse(ErrInvalid, "there is no kind of rollout %.40q: use release, setting or removal", record.Kind)
	}
	ro, err := newRollout(record)
	if err != nil {
		return nil, refuse(ErrInvalid, "%w", err)
	}
	return ro, r.checkTrack(ro)
}

func (r *Roster) checkTrack(ro *rollout) error {
	if _, known := r.findTrack(ro.trackKey()); known {
		return nil
	}
	isSetting, others := ro.Kind == api.KindSetting, 0
	for _, t := range r.tracks {
		if newest := t.rollouts[0]; (newest.Kind == api.KindSetting) == isSetting && (newest.Version != "" || newest.Where != "" || !newest.Done) {
			others++
		}
	}
	switch {
	case ro.Kind == api.KindRemoval && !slices.ContainsFunc(r.byName, func(d *device) bool { return !d.has(ro) }):
		return refuse(ErrUnknown, "the fleet has no model %.80q: 'edgectl releases' lists them", ro.Model)
	case isSetting && ro.Version == "":
		return refuse(ErrUnknown, "%.80q has never been set: 'edgectl rollouts' lists the settings", ro.Model)
	case isSetting && others >= protocol.MaxSettings:
		return refuse(ErrConflict, "the fleet has reached its limit of %d settings: unset one first", protocol.MaxSettings)
	case ro.Kind == api.KindRelease && others >= protocol.MaxModels:
		return refuse(ErrConflict, "the fleet has reached its limit of %d models: push this as a version of one of them, or retire one", protocol.MaxModels)
	}
	return nil
}

// complete fills in the plan's defaults, and returns the rollout's targets.
func (r *Roster) complete(ro *rollout) (targets []*device, err error) {
	targets = r.matching(ro)
	if len(ro.Waves) == 0 && ro.Kind == api.KindRelease && ro.Soak == "" && !ro.withDefaults(targets).Watched() &&
		slices.ContainsFunc(targets, func(d *device) bool { return d.online && d.has(ro) && !d.progress(ro).Rejected() }) {
		ro.Waves = []string{everyone} // a device already serves it, which is all that a canary would show
	}
	ro.plan, ro.Plan, err = parsePlan(ro.withDefaults(targets))
	ro.State = ro.runningState()
	return targets, err
}

func (r *Roster) matching(ro *rollout) []*device {
	return slices.DeleteFunc(slices.Clone(r.byName), func(d *device) bool { return !ro.matches(d) })
}

// Start begins a rollout. Asking again for one that is going well changes
// nothing; after a refusal, it makes every device try again.
func (r *Roster) Start(request api.RolloutRequest) (api.Rollout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ro, err := r.draft(request)
	if err != nil {
		return api.Rollout{}, err
	}
	if i, known := r.findTrack(ro.trackKey()); known && r.repeats(ro, r.tracks[i].rollouts[0]) {
		return r.reaffirm(r.tracks[i].rollouts[0])
	}
	if _, err := r.complete(ro); err != nil {
		return api.Rollout{}, err
	}
	r.addRollout(ro)
	r.number(ro)
	if err := r.save(); err != nil {
		r.rollouts, ro.track.rollouts = r.rollouts[:len(r.rollouts)-1], ro.track.rollouts[1:]
		r.tracks = slices.DeleteFunc(r.tracks, func(t *track) bool { return len(t.rollouts) == 0 })
		return api.Rollout{}, err
	}
	r.log.Info("rollout started", "id", ro.ID, "change", ro.title())
	r.advance()
	r.reassignAll()
	return r.describe(ro, true), nil
}

// reaffirm leaves a rollout where it is, but puts it after any bundle that has been made since.
func (r *Roster) reaffirm(ro *rollout) (api.Rollout, error) {
	before := ro.Order
	r.number(ro)
	if err := r.save(); err != nil {
		ro.Order = before
		return api.Rollout{}, err
	}
	r.advance()
	r.reassignAll()
	return r.describe(ro, true), nil
}

func (r *Roster) repeats(asked, newest *rollout) bool {
	if !asked.sameChange(newest) || asked.Where != newest.Where || !newest.live() ||
		slices.ContainsFunc(r.byName, func(d *device) bool { return d.progress(newest).Rejected() }) {
		return false
	}
	gates := maps.Clone(newest.Gates)
	maps.Copy(gates, asked.Gates)
	sameWaves := len(asked.Waves) == 0 || slices.Equal(asked.Waves, newest.Waves) || len(asked.Waves) == 1 && newest.State == api.Open
	return newest.Done || sameWaves && cmp.Or(asked.Soak, newest.Soak) == newest.Soak && maps.Equal(gates, newest.Gates)
}

// The ways in which an operator steers a rollout.
const (
	Pause    = "pause"
	Resume   = "resume"
	Abort    = "abort"
	Rollback = "rollback"
)

// Steer does one of the above for the named operator. Doing it twice is the same as once.
func (r *Roster) Steer(id int64, how, operator string) (api.Rollout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ro, err := r.rollout(id)
	if err != nil {
		return api.Rollout{}, err
	}
	stop := func(ro *rollout, state string) {
		ro.State, ro.Reason, ro.Retrying, ro.Ended, ro.unsaved = state, strings.ReplaceAll(state, "_", " ")+" by "+operator, false, time.Now(), true
	}
	switch running := ro.live() && !ro.Done; {
	case how == Pause && running:
		ro.State, ro.unsaved = api.Paused, true
		r.dismissUnchanged(ro)
	case how == Resume && running:
		if ro.State == api.Paused {
			ro.State, ro.unsaved = ro.runningState(), true
			ro.Resumed = time.Now()
		}
	case how == Abort && ro.moving():
		stop(ro, api.Aborted)
		r.dismissUnchanged(ro)
	case how == Abort && ro.State == api.Aborted, how == Rollback && ro.withdrawn():
	case how == Rollback:
		undone, err := r.undone(ro)
		if err != nil {
			return api.Rollout{}, err
		}
		for _, same := range undone {
			stop(same, api.RolledBack)
			same.WithdrawnAt = r.counter.Next()
		}
	case ro.State == api.Halted && !ro.Retrying:
		return api.Rollout{}, refuse(ErrConflict, "rollout %d has halted and been rolled back: to try again, push it again, with --gate if a limit was too strict", id)
	case ro.Done && ro.live():
		return api.Rollout{}, refuse(ErrConflict, "rollout %d is done, so there is nothing to %s: 'edgectl rollback %[1]d' undoes it", id, how)
	default:
		return api.Rollout{}, refuse(ErrConflict, "cannot %s rollout %d, which is %s: push it again to start anew", how, id, strings.ReplaceAll(ro.State, "_", " "))
	}
	r.advance()
	r.reassignAll()
	if err := r.save(); err != nil {
		return api.Rollout{}, fmt.Errorf("it is done, but a restart would undo it until the database takes it: %w", err)
	}
	return r.describe(ro, true), nil
}

// undone lists what a rollback withdraws: the rollout, and the earlier tries of the same change that it would uncover.
func (r *Roster) undone(ro *rollout) ([]*rollout, error) {
	for _, newer := range ro.successors() {
		if newer.covers(ro) && newer.State == api.Open {
			return nil, refuse(ErrConflict, "rollout %d (%s) has replaced rollout %d: roll that back, or push the release that you want", newer.ID, newer.title(), ro.ID)
		}
	}
	undone := []*rollout{ro}
	for _, older := range ro.track.rollouts[slices.Index(ro.track.rollouts, ro)+1:] {
		switch {
		case older.withdrawn() || older.State == api.Superseded:
		case older.sameChange(ro) && ro.covers(older):
			undone = append(undone, older)
		case older.State == api.Open:
			return undone, nil
		}
	}
	if ro.Kind == api.KindRelease && ro.Done && !slices.ContainsFunc(r.matching(ro), func(d *device) bool { return d.holdsOther(ro) }) {
		return nil, refuse(ErrConflict, "no release of %s came before %s, so there is nothing to go back to: push another, or take it off the devices with 'edgectl retire %[1]s'", ro.Model, ro.Version)
	}
	return undone, nil
}

// dismissUnchanged calls back the members that have not yet begun to switch.
func (r *Roster) dismissUnchanged(ro *rollout) {
	for id := range ro.members {
		if d := r.devices[id]; d != nil && !d.has(ro) {
			if state := d.progress(ro).State; state != protocol.Activating && state != protocol.Failed {
				r.dismiss(ro, id)
			}
		}
	}
}
