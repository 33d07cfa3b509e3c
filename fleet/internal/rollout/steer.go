package rollout

import (
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// The ways in which an operator steers a rollout.
const (
	Pause    = "pause"
	Resume   = "resume"
	Abort    = "abort"
	Rollback = "rollback"
)

// Steer does one of the above for the named operator, and takes a Step. Doing it twice is the same as once.
func Steer(s State, fleet Fleet, id int64, how, operator string, now time.Time) (Decision, error) {
	if s.get(id) == nil {
		return Decision{}, unknownRollout(id)
	}
	dr := newDraft(s, fleet, now)
	if err := dr.steer(dr.edit(id), how, operator); err != nil {
		return Decision{}, err
	}
	dr.Reassign = true
	dr.advance()
	return dr.finish(), nil
}

func (dr *draft) steer(ro *rollout, how, operator string) error {
	running := ro.live() && !ro.Done
	switch {
	case how == Pause && running:
		ro.State = api.Paused
		dr.save(ro)
		dr.markStopped(ro)
		dr.dismissUnchanged(ro)
	case how == Resume && running:
		if ro.State == api.Paused {
			ro.State = ro.runningState()
			ro.Resumed = dr.now
			dr.save(ro)
		}
	case how == Abort && ro.moving():
		dr.end(ro, api.Aborted, "aborted by "+operator)
		dr.dismissUnchanged(ro)
	case how == Abort && ro.State == api.Aborted, how == Rollback && ro.withdrawn():
		// It has been done already.
	case how == Rollback:
		return dr.rollBack(ro, operator)
	case ro.State == api.Halted && ro.HaltedBy != "":
		return api.Refuse(api.ErrConflict, "rollout %d has halted and been rolled back: to try again, push it again, or overrule the %s gate with 'edgectl accept %[1]d'", ro.ID, ro.HaltedBy)
	case ro.State == api.Halted && !ro.Retrying:
		return api.Refuse(api.ErrConflict, "rollout %d has halted and been rolled back: to try again, push it again", ro.ID)
	case ro.Done && ro.live():
		return api.Refuse(api.ErrConflict, "rollout %d is done, so there is nothing to %s: 'edgectl rollback %[1]d' undoes it", ro.ID, how)
	default:
		return api.Refuse(api.ErrConflict, "cannot %s rollout %d, which is %s: push it again to start anew", how, ro.ID, strings.ReplaceAll(ro.State, "_", " "))
	}
	return nil
}

// dismissUnchanged calls back the members that have not yet begun to switch.
func (dr *draft) dismissUnchanged(ro *rollout) {
	t := dr.Next.trackOf(ro)
	for _, d := range dr.fleet.Devices {
		if !ro.hasMember(d) || d.has(ro) {
			continue
		}
		state := t.progress(ro, d).State
		if state != protocol.Activating && state != protocol.Failed {
			dr.dismiss(ro, d.ID)
		}
	}
}

func (dr *draft) rollBack(ro *rollout, operator string) error {
	undone, err := dr.Next.trackOf(ro).undoneWith(ro, dr.fleet)
	if err != nil {
		return err
	}
	for _, id := range undone {
		try := dr.edit(id)
		dr.end(try, api.RolledBack, "rolled back by "+operator)
		try.WithdrawnAt = unnumbered
	}
	return nil
}

// undoneWith lists what a rollback withdraws: the rollout, and the earlier tries of the same change that it would uncover.
func (t track) undoneWith(ro *rollout, fleet Fleet) ([]int64, error) {
	if newer := t.openSuccessor(ro); newer != nil {
		return nil, api.Refuse(api.ErrConflict, "rollout %d (%s) has replaced rollout %d: roll that back, or push the release that you want", newer.ID, newer.title(), ro.ID)
	}
	undone := []int64{ro.ID}
	for _, older := range t.rollouts[slices.Index(t.rollouts, ro)+1:] {
		switch {
		case older.withdrawn() || older.State == api.Superseded:
			continue
		case older.sameChange(ro) && ro.covers(older):
			undone = append(undone, older.ID)
		case older.State == api.Open:
			return undone, nil
		}
	}
	someCanGoBack := slices.ContainsFunc(fleet.Devices, func(d Device) bool { return ro.matches(d) && d.holdsOther(ro) })
	if ro.Kind == api.KindRelease && ro.Done && !someCanGoBack {
		return nil, api.Refuse(api.ErrConflict, "no release of %s came before %s, so there is nothing to go back to: push another, or take it off the devices with 'edgectl retire %[1]s'", ro.Model, ro.Version)
	}
	return undone, nil
}

// openSuccessor returns the newest rollout that is open to all of ro's devices, if one came after it.
func (t track) openSuccessor(ro *rollout) *rollout {
	for _, newer := range t.successors(ro) {
		if newer.covers(ro) && newer.State == api.Open {
			return newer
		}
	}
	return nil
}
