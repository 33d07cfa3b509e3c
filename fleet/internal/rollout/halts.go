package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

// A reason names at most this many devices.
const maxNamed = 3

// halt stops a rollout for good, which sends its devices back to what they had. failedGate is empty if devices refused it.
func (dr *draft) halt(ro *rollout, failedGate, reason string) {
	dr.end(ro, api.Halted, reason)
	ro.WithdrawnAt = unnumbered
	ro.HaltedBy = failedGate
	if remedy := (api.Rollout{ID: ro.ID, State: ro.State, HaltedBy: failedGate}).HowToAccept(); remedy != "" {
		reason += ". " + remedy
	}
	dr.announce(ro, "halted", reason)
}

func (dr *draft) end(ro *rollout, state, reason string) {
	ro.State = state
	ro.Reason = reason
	ro.Retrying = false
	ro.Ended = dr.now
	dr.save(ro)
	dr.markStopped(ro)
}

// checkRefusals halts a rollout that devices turn down, and lets it go on if they change their minds. It reports whether it did either.
func (dr *draft) checkRefusals(t track, ro *rollout, c census) bool {
	rejected := c.rejected
	tolerated := 0
	if ro.Wave > 0 || ro.inLastWave() && len(c.serving)+len(c.pending) > 0 {
		// Those that the rollout was not expected to fit say nothing about the rest, while other devices take it.
		rejected = filter(rejected, func(d Device) bool { return d.unfit(ro, 0) == "" })
		tolerated = (len(c.serving) + len(c.pending) + len(c.rejected)) / 10
		if ro.EndsEarly && ro.inLastWave() { // one full disk must not hold up the end of a small fleet's rollout
			tolerated = max(tolerated, 1)
		}
	}
	if len(rejected) > tolerated && ro.guarded() {
		return dr.haltOnRefusals(t, ro, rejected)
	}
	mended := len(c.pending) == 0 || ro.Wave > 0 && len(c.serving) > 0
	if !ro.Retrying || !mended {
		return false
	}
	ro.State = ro.runningState()
	ro.Reason = ""
	ro.Retrying = false
	ro.WaveBegan = dr.now
	ro.SoakBegan = time.Time{}
	dr.announce(ro, "continued", "the devices that refused it now serve it, or have given way to others")
	return true
}

// haltOnRefusals halts for good if a device has given up, and otherwise for as long as the devices try again.
func (dr *draft) haltOnRefusals(t track, ro *rollout, rejected []Device) bool {
	failed := filter(rejected, func(d Device) bool { return t.progress(ro, d).State == protocol.Failed })
	if len(failed) > 0 {
		// One that could not run it comes first, since that is what keeps the halt from being accepted.
		slices.SortStableFunc(failed, func(a, b Device) int { return strings.Compare(t.progress(ro, a).Gate, t.progress(ro, b).Gate) })
		dr.halt(ro, "", t.refusalReason(ro, failed))
		return true
	}
	reason := t.refusalReason(ro, rejected)
	if ro.Retrying || ro.State == api.Paused {
		return false
	}
	ro.State = api.Halted
	ro.Reason = reason
	ro.Retrying = true
	dr.announce(ro, "halted", reason)
	return true
}

func (t track) refusalReason(ro *rollout, rejected []Device) string {
	reason := rejected[0].Name + ": " + t.progress(ro, rejected[0]).Reason
	if len(rejected) > 1 {
		reason = fmt.Sprintf("%s (and %d more devices)", reason, len(rejected)-1)
	}
	return reason
}

// trouble says which of the gates that need no figures the wave has failed, if any, and why.
func (dr *draft) trouble(ro *rollout, c census) (failedGate, reason string) {
	switch {
	case !ro.guarded() || !dr.fleet.Reception.Settled(dr.now):
		return "", ""
	// One alone may have lost its link by chance, so it waits for those that have yet to switch.
	case gate.StandsOut(c.silent, c.switched(), c.othersSilent, c.others) && (c.silent > 1 || len(c.pending) == 0):
		return gate.Silence, fmt.Sprintf("%d of %d canaries went silent after taking it, for over %s (%s), against %d of %d devices without it",
			c.silent, c.switched(), brief(ro.limits.Time(gate.Silence)), names(c.quiet), c.othersSilent, c.others)
	case ro.vanishingStandsOut(c):
		return gate.Silence, fmt.Sprintf("canaries went silent while fetching it, %d times", ro.Vanished)
	case len(c.pending) > 0 && dr.pastDeadline(ro):
		return gate.Deadline, fmt.Sprintf("after %s, %d devices of wave %d still do not serve it (%s)",
			brief(ro.limits.Time(gate.Deadline)), len(c.pending), ro.Wave+1, names(c.pending))
	}
	return "", ""
}

// vanishingStandsOut reports whether the first wave keeps losing canaries during their download.
func (ro *rollout) vanishingStandsOut(c census) bool {
	_, watched := ro.limits[gate.Silence]
	if !watched || ro.Wave > 0 || ro.Vanished <= 2*c.switched() {
		return false
	}
	// Those that vanished were dismissed, so the census has them among the others.
	canaries := max(ro.Vanished+c.inWave, 2)
	return gate.StandsOut(ro.Vanished, canaries, max(c.othersQuiet-ro.Vanished, 0), max(c.others-ro.Vanished, 0))
}

func (dr *draft) pastDeadline(ro *rollout) bool {
	if ro.State == api.Paused || ro.WaveBegan.IsZero() || !ro.SoakBegan.IsZero() {
		return false
	}
	began := dr.fleet.Reception.AfterAbsence(later(ro.WaveBegan, ro.Resumed))
	return ro.limits.Passed(gate.Deadline, began, dr.now)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func names(devices []Device) string {
	var named []string
	for _, d := range devices[:min(len(devices), maxNamed)] {
		named = append(named, d.Name)
	}
	if len(devices) > maxNamed {
		named = append(named, "…")
	}
	return strings.Join(named, ", ")
}
