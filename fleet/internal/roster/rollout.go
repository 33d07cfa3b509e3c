package roster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

type rollout struct {
	store.Rollout
	plan
	track   *track
	members map[string]store.Member // by device ID
	unsaved bool
	judged  time.Time // when the gates last looked at this soak
}

func newRollout(record store.Rollout) (ro *rollout, err error) {
	ro = &rollout{Rollout: record, members: map[string]store.Member{}}
	ro.plan, ro.Plan, err = parsePlan(record.Plan)
	return ro, err
}

// trackKey keeps settings apart from models, whose names have no spaces.
func (ro *rollout) trackKey() string {
	if ro.Kind == api.KindSetting {
		return "setting " + ro.Model
	}
	return ro.Model
}

func (r *Roster) findTrack(key string) (index int, found bool) {
	return slices.BinarySearchFunc(r.tracks, key, func(t *track, key string) int { return cmp.Compare(t.key, key) })
}

func (r *Roster) addRollout(ro *rollout) {
	i, found := r.findTrack(ro.trackKey())
	if !found {
		r.tracks = slices.Insert(r.tracks, i, &track{key: ro.trackKey()})
	}
	ro.track = r.tracks[i]
	ro.track.rollouts = slices.Insert(ro.track.rollouts, 0, ro)
	r.rollouts = append(r.rollouts, ro)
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

func (ro *rollout) withdrawn() bool {
	return ro.State == api.RolledBack || ro.State == api.Halted && !ro.Retrying
}

func (ro *rollout) sameChange(other *rollout) bool {
	return ro.Kind == other.Kind && ro.Version == other.Version && ro.Digest == other.Digest
}

// runningState is the state of a rollout that nothing holds up.
func (ro *rollout) runningState() string {
	if ro.Wave == len(ro.waves)-1 {
		return api.Open
	}
	return api.Canary
}

// matches reports whether the rollout was meant for d. A build of edged is only for devices that say they can take it.
func (ro *rollout) matches(d *device) bool {
	if arch := protocol.AgentArch(ro.Model); arch != "" && (d.Status.Agent == nil || d.Status.Agent.Arch != arch) {
		return false
	}
	return ro.where.Matches(d.fact)
}

// admits reports whether d should have the change now, unless a newer one says otherwise.
func (ro *rollout) admits(d *device) bool {
	_, isMember := ro.members[d.ID]
	return (ro.State == api.Open || isMember && !ro.withdrawn() && ro.State != api.Superseded) && ro.matches(d)
}

// successors lists the newer rollouts that take devices over from this one.
func (ro *rollout) successors() (newer []*rollout) {
	for _, other := range ro.track.rollouts {
		if other == ro {
			break
		} else if other.live() {
			newer = append(newer, other)
		}
	}
	return newer
}

// covers reports whether ro is sure to target every device that an older rollout does.
func (ro *rollout) covers(older *rollout) bool { return ro.Where == "" || ro.Where == older.Where }

// note changes nothing but the record: it marks the rollout for saving, and tells the log and the audit log.
func (r *Roster) note(ro *rollout, action, detail string) {
	ro.unsaved = true
	r.unsaved.Audit = append(r.unsaved.Audit, api.Entry{Time: time.Now(), Actor: "controller", Action: "rollout." + action,
		Subject: fmt.Sprint("rollout ", ro.ID), Detail: ro.title() + ": " + detail})
	r.log.Info("rollout "+action, "id", ro.ID, "change", ro.title(), "detail", detail)
}

func (r *Roster) setMember(ro *rollout, m store.Member) {
	if m.Rollout = ro.ID; m.Wave < 0 {
		delete(ro.members, m.Device)
	} else {
		ro.members[m.Device] = m
	}
	r.unsaved.Members = append(r.unsaved.Members, m)
}

func (r *Roster) dismiss(ro *rollout, id string) { r.setMember(ro, store.Member{Device: id, Wave: -1}) }

// fact returns a label of the device, or one of selector.Facts.
func (d *device) fact(key string) string {
	switch {
	case key == "name":
		return d.Name
	case key == "id":
		return d.ID
	case key == "board":
		return d.Status.Board
	case key == "gpu":
		return d.Status.GPU
	case key == "memory" && d.Status.MemoryTotalBytes > 0:
		return fmt.Sprint(d.Status.MemoryTotalBytes)
	case key == "arch":
		return d.Status.Arch
	case key == "edged":
		return d.Status.Version
	}
	return d.Labels[key]
}

// class is the same for devices that should perform alike.
func (d *device) class() string {
	return cmp.Or(strings.Trim(d.Status.Board+", "+d.Status.GPU, ", "), d.fact("arch"), "unnamed boards")
}
