// Package rollout decides which releases and settings each device should have.
//
// It is pure. Step, Start, Accept, Steer, Conclude and Fail take the rollouts' State, a snapshot of the Fleet and the time, and
// return a Decision: the next State, and what must be written and sent for it. They change nothing that they are
// given, and use no clock, lock, database or network. Package coordinator carries their decisions out.
package rollout

import (
	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// rollout is one change on its way through the fleet. Only the draft that has copied it may change it.
type rollout struct {
	store.Rollout
	plan
	members  map[string]store.Member // the devices that its waves have taken in, by ID
	failures map[string]string       // why devices have given it up, by ID
	looked   lastLook
}

func newRollout(record store.Rollout) (*rollout, error) {
	parsed, clean, err := parsePlan(record.Plan)
	if err != nil {
		return nil, err
	}
	record.Plan = clean
	return &rollout{Rollout: record, plan: parsed, members: map[string]store.Member{}, failures: map[string]string{}}, nil
}

// trackKey keeps settings apart from models, whose names have no spaces.
func (ro *rollout) trackKey() string {
	if ro.Kind == api.KindSetting {
		return "setting " + ro.Model
	}
	return ro.Model
}

func (ro *rollout) title() string {
	return api.Rollout{Kind: ro.Kind, Model: ro.Model, Version: ro.Version}.Title()
}

// live reports whether the rollout is meant to reach all its targets in the end.
func (ro *rollout) live() bool {
	return ro.State == api.Canary || ro.State == api.Open || ro.State == api.Paused
}

// moving reports whether the rollout still has waves to pass.
func (ro *rollout) moving() bool { return ro.live() && !ro.Done || ro.Retrying }

// withdrawn reports whether the rollout's devices are to go back to what they had.
func (ro *rollout) withdrawn() bool {
	return ro.State == api.RolledBack || ro.State == api.Halted && !ro.Retrying
}

func (ro *rollout) inLastWave() bool { return ro.Wave == len(ro.waves)-1 }

func (ro *rollout) inFirstOfSeveralWaves() bool { return ro.Wave == 0 && !ro.inLastWave() }

// runningState is the state of a rollout that nothing holds up.
func (ro *rollout) runningState() string {
	if ro.inLastWave() {
		return api.Open
	}
	return api.Canary
}

// guarded is false for a last wave with no soak, which by then has nobody left to protect.
func (ro *rollout) guarded() bool { return !ro.inLastWave() || ro.soak > 0 }

func (ro *rollout) sameChange(other *rollout) bool {
	return ro.Kind == other.Kind && ro.Version == other.Version && ro.Digest == other.Digest
}

// covers reports whether ro is sure to target every device that an older rollout does.
func (ro *rollout) covers(older *rollout) bool { return ro.Where == "" || ro.Where == older.Where }

// matches reports whether the rollout was meant for d. A build of edged is only for devices that say they can take it.
func (ro *rollout) matches(d Device) bool {
	arch := protocol.AgentArch(ro.Model)
	if arch != "" && (d.Status.Agent == nil || d.Status.Agent.Arch != arch) {
		return false
	}
	return ro.where.Matches(d.Fact)
}

func (ro *rollout) hasMember(d Device) bool {
	_, isMember := ro.members[d.ID]
	return isMember
}

func (ro *rollout) failedOn(d Device) bool {
	_, failed := ro.failures[d.ID]
	return failed
}

// admits reports whether d should have the change now, unless a newer one says otherwise.
func (ro *rollout) admits(d Device) bool {
	if ro.withdrawn() || ro.State == api.Superseded {
		return false
	}
	return (ro.State == api.Open || ro.hasMember(d)) && ro.matches(d)
}

// reportedIn tells an update for this rollout from one for another that had its ID before a restore.
func (ro *rollout) reportedIn(u protocol.Update) bool {
	return u.Rollout == ro.ID && u.Model == ro.Model && u.Version == ro.Version
}
