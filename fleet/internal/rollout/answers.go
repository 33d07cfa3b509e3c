package rollout

import (
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
)

// A device's own trial can outlast a rollout, so its word on the answers counts for this long after the rollout is done.
const answersLinger = 10 * time.Minute

func (ro *rollout) judgesAnswers() bool {
	_, on := ro.limits[gate.Answers]
	return on
}

// checkAnswers halts a rollout whose release devices have failed for its answers, and reports whether it did.
// That is evidence about the release and not about a device, so it counts in any wave, with or without a soak.
func (dr *draft) checkAnswers(t track, ro *rollout, rejected []Device) bool {
	wrong := filter(rejected, func(d Device) bool { return t.progress(ro, d).Gate == gate.Answers })
	if len(wrong) == 0 || !ro.judgesAnswers() {
		return false
	}
	// Among many devices one may be mistaken, as when its scene has changed. Only those with traffic could have agreed.
	agreeing := filter(dr.fleet.Devices, func(d Device) bool {
		took := ro.matches(d) && (ro.hasMember(d) || d.has(ro))
		return took && d.IsBusy(ro.subject(), dr.now) && !t.progress(ro, d).Rejected()
	})
	if !ro.inFirstOfSeveralWaves() && len(wrong) <= (len(wrong)+len(agreeing))/10 {
		return false
	}
	ro.Done = false
	dr.halt(ro, gate.Answers, t.refusalReason(ro, wrong))
	return true
}

// checkLateAnswers does the same for a rollout that has only just ended.
func (dr *draft) checkLateAnswers(ro *rollout) {
	if len(ro.WrongAnswers) == 0 || ro.State != api.Open || dr.now.Sub(ro.Ended) > answersLinger {
		return
	}
	if dr.Next.trackOf(ro).openSuccessor(ro) != nil {
		return
	}
	wrong := filter(dr.fleet.Devices, func(d Device) bool { return slices.Contains(ro.WrongAnswers, d.ID) })
	own := dr.edit(ro.ID)
	dr.checkAnswers(dr.Next.trackOf(own), own, wrong)
}
