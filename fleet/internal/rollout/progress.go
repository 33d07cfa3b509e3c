package rollout

import (
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

// has reports whether d's last report shows the change.
func (d Device) has(ro *rollout) bool {
	switch ro.Kind {
	case api.KindRelease:
		return d.Status.Serves(ro.Digest)
	case api.KindRemoval:
		return !d.servesModel(ro.Model)
	}
	return d.Settings().Applied[ro.Model] == ro.Version
}

func (d Device) servesModel(name string) bool {
	return slices.ContainsFunc(d.Status.Models, func(m protocol.ModelReport) bool { return m.Name == name })
}

// progress says how far d has come with ro. Only its report of what it has counts as serving.
func (t track) progress(ro *rollout, d Device) api.Target {
	target := api.Target{Device: d.Name, Online: d.Online, State: api.Waiting}
	if m, isMember := ro.members[d.ID]; isMember {
		target.Wave = m.Wave + 1
	}
	underWay := slices.IndexFunc(d.Status.Updates, func(u protocol.Update) bool { return ro.reportedIn(u) && u.State != protocol.Serving })
	assigned := d.Online && slices.Contains(d.Sent.rollouts, ro.ID)
	unconfirmed := assigned && !d.Acknowledged()
	switch {
	case underWay >= 0:
		update := d.Status.Updates[underWay]
		target.State = update.State
		target.Reason = update.Reason
		target.Done = update.DoneBytes
		target.Total = update.TotalBytes
		if failedForAnswers(update) {
			target.Gate = gate.Answers
		}
	case ro.failedOn(d):
		target.State = protocol.Failed
		target.Reason = ro.failures[d.ID]
		if slices.Contains(ro.WrongAnswers, d.ID) {
			target.Gate = gate.Answers
		}
	case unconfirmed && d.refusal() == "":
		// It waits whatever it serves, since it may be about to switch to what it was assigned before.
	case t.keeps(ro, d):
		target.State = protocol.Serving
		target.Reason = api.KeptReason
		target.Kept = true
	case d.has(ro):
		target.State = protocol.Serving
	case ro.live() && t.overtaken(ro, d):
		target.Reason = api.OvertakenReason
	case unconfirmed:
		target.State = protocol.Refused
		target.Reason = d.problem()
	case assigned && ro.Kind == api.KindSetting && d.Settings().Refused[ro.Model] != "":
		target.State = protocol.Refused
		target.Reason = d.Settings().Refused[ro.Model]
	}
	return target
}

func failedForAnswers(u protocol.Update) bool {
	return u.State == protocol.Failed && u.Gate == gate.Answers
}

// Failure is a device's report that it has given a release up.
type Failure struct {
	Device string // its ID
	Name   string // of the device
	Update protocol.Update
}

// NewFailures lists what d has given up that s does not know of yet. It believes a device only about what it was assigned.
func (s State) NewFailures(d Device) []Failure {
	var failures []Failure
	for _, update := range d.Status.Updates {
		if update.State != protocol.Failed || !slices.Contains(d.Sent.rollouts, update.Rollout) {
			continue
		}
		ro := s.get(update.Rollout)
		if ro != nil && ro.reportedIn(update) && !ro.failedOn(d) {
			failures = append(failures, Failure{Device: d.ID, Name: d.Name, Update: update})
		}
	}
	return failures
}

// Fail records failures that NewFailures has found, so that each device gets the newest release that has not failed on it.
func Fail(s State, failures []Failure) Decision {
	dr := newDraft(s, Fleet{}, time.Time{})
	for _, f := range failures {
		ro := dr.edit(f.Update.Rollout)
		ro.failures[f.Device] = f.Update.Reason
		dr.Rows.failures = append(dr.Rows.failures, deviceRow{ro.ID, f.Device})
		if failedForAnswers(f.Update) && !ro.withdrawn() {
			ro.WrongAnswers = slices.Concat(ro.WrongAnswers, []string{f.Device})
			dr.save(ro)
		}
		dr.markStopped(ro)
	}
	return dr.finish()
}
