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

// halt stops a rollout for good, which sends its devices back to what they had.
func (dr *draft) halt(ro *rollout, reason string) {
	dr.end(ro, api.Halted, reason)
	ro.WithdrawnAt = unnumbered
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
	if ro.Wave > 0 {
		// Those that the rollout was not expected to fit say nothing about the rest, once one device has shown that it runs.
		rejected = filter(rejected, func(d Device) bool { return d.unfit(ro, 0) == "" })
		tolerated = (len(c.serving) + len(c.pending) + len(c.rejected)) / 10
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
	reason := rejected[0].Name + ": " + t.progress(ro, rejected[0]).Reason
	if len(rejected) > 1 {
		reason = fmt.Sprintf("%s (and %d more devices)", reason, len(rejected)-1)
	}
	if slices.ContainsFunc(rejected, func(d Device) bool { return t.progress(ro, d).State == protocol.Failed }) {
		dr.halt(ro, reason)
		return true
	}
	if ro.Retrying || ro.State == api.Paused {
		return false
	}
	ro.State = api.Halted
	ro.Reason = reason
	ro.Retrying = true
	dr.announce(ro, "halted", reason)
	return true
}

// trouble says why the wave has failed the gates that need no figures, if it has.
func (dr *draft) trouble(ro *rollout, c census) string {
	switch {
	case !ro.guarded() || !dr.fleet.Reception.Settled(dr.now):
		return ""
	case gate.StandsOut(c.silent, c.switched(), c.othersSilent, c.others):
		return fmt.Sprintf("%d of %d canaries went silent after taking it, for over %s (%s), against %d of %d devices without it",
			c.silent, c.switched(), brief(ro.limits.Time(gate.Silence)), names(c.quiet), c.othersSilent, c.others)
	case ro.vanishingStandsOut(c):
		return fmt.Sprintf("canaries went silent while fetching it, %d times", ro.Vanished)
	case len(c.pending) > 0 && dr.pastDeadline(ro):
		return fmt.Sprintf("after %s, %d devices of wave %d still do not serve it (%s)",
			brief(ro.limits.Time(gate.Deadline)), len(c.pending), ro.Wave+1, names(c.pending))
	}
	return ""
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
