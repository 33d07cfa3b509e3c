package roster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

const (
	// A wave soaks once this many tenths of its online devices serve the change, so that one slow link holds nobody up.
	readyTenths = 9
	maxNamed    = 3
)

// census sorts a rollout's targets at one moment.
type census struct {
	targets  int
	serving  []*device
	pending  []*device
	rejected []*device
	quiet    []*device // offline since they switched
	silent   int       // of those, the ones that are past the limit
	idle     []*device // online, and in no wave yet
	// Devices in no wave that were online when this one began, and those of them that are now quiet or silent.
	others, othersQuiet, othersSilent int
	inWave                            int // members of the current wave
}

// advance moves every rollout on as far as it can go, and saves.
func (r *Roster) advance() {
	r.noticePause()
	r.noticeBlackout()
	changed := false
	for _, ro := range slices.Backward(r.rollouts) { // the newest first, since it may free an older one
		for ro.moving() && r.step(ro) {
			changed = true
		}
	}
	_ = r.save() // it logs a failure, and the next tick tries again
	if changed {
		r.reassignAll()
	}
}

// step makes at most one change to who gets the rollout, and reports whether it did.
func (r *Roster) step(ro *rollout) bool {
	successors := ro.successors()
	for _, newer := range successors {
		if !newer.covers(ro) || r.spent(newer) {
			continue
		} else if !newer.Done {
			if !ro.WaveBegan.IsZero() { // if the newer one halts, this wave starts again
				ro.WaveBegan, ro.SoakBegan, ro.unsaved = time.Time{}, time.Time{}, true
			}
			return false
		}
		switch ro.Retrying, ro.Ended, ro.unsaved = false, time.Now(), true; ro.State {
		case api.Open: // it stays as what a rollback goes back to
			ro.Done = true
		case api.Canary, api.Paused, api.Halted: // one that was still retrying
			ro.State = api.Superseded
		}
		return true
	}
	c, dismissed := r.count(ro, successors)
	if dismissed || r.checkRefusals(ro, c) {
		return true
	}
	if ro.Retrying {
		return false
	}
	if reason := r.trouble(ro, c); reason != "" && ro.guarded() && r.settled() {
		r.halt(ro, reason)
		return true
	}
	return ro.State != api.Paused && (r.enlist(ro, c) || r.pass(ro, c))
}

// spent reports whether a rollout has failed on every device in reach that was to take it. Without gates it never halts, but it must not hold an earlier one up.
func (r *Roster) spent(ro *rollout) bool {
	if ro.Done || ro.State != api.Open {
		return false
	}
	failures := 0
	for _, d := range r.byName {
		switch {
		case d.failed(ro):
			failures++
		case d.online && ro.track.choose(d) == ro && !d.passesOver(ro):
			return false
		}
	}
	return failures > 0
}

// guarded is false for a last wave with no soak, which by then has nobody left to protect.
func (ro *rollout) guarded() bool { return ro.runningState() == api.Canary || ro.soak > 0 }

// count also dismisses the members that went offline before they switched, so that others take their place.
func (r *Roster) count(ro *rollout, successors []*rollout) (c census, dismissed bool) {
	for _, d := range r.byName {
		if !ro.matches(d) || slices.ContainsFunc(successors, func(newer *rollout) bool { return newer.matches(d) && !d.failed(newer) }) {
			continue
		}
		m, isMember := ro.members[d.ID]
		if d.passesOver(ro) {
			continue
		}
		c.targets++
		excused := r.awaited(d) || isMember && r.lostInBlackout(d, m.Since)
		silent := !d.online && !excused && ro.limits.Passed(gate.Silence, r.sinceBack(d.LastSeen))
		if !isMember {
			c.addOther(ro, d, silent)
			continue
		}
		switch target := d.progress(ro); {
		case target.State == protocol.Refused && !d.online && !r.awaited(d): // it cannot change its mind, so another takes its place
			r.dismiss(ro, d.ID)
			dismissed = true
		case target.Rejected():
			c.rejected = append(c.rejected, d)
		case d.online && target.State == protocol.Serving:
			if c.serving = append(c.serving, d); m.Since.IsZero() && ro.soak > 0 {
				m.Since = time.Now()
				r.setMember(ro, m)
			}
		case d.online || r.awaited(d):
			c.pending = append(c.pending, d)
		case target.State == protocol.Serving || target.State == protocol.Activating:
			if c.quiet = append(c.quiet, d); silent {
				c.silent++
			}
		default:
			if target.State != api.Waiting && !d.LastSeen.Before(r.linked) && !r.blackout {
				ro.Vanished, ro.unsaved = ro.Vanished+1, true
			}
			r.dismiss(ro, d.ID)
			dismissed = true
		}
		if m.Wave == ro.Wave {
			c.inWave++
		}
	}
	return c, dismissed
}

func (c *census) addOther(ro *rollout, d *device, silent bool) {
	switch {
	case d.online:
		c.idle = append(c.idle, d)
	case ro.WaveBegan.IsZero() || d.LastSeen.Before(ro.WaveBegan.Add(-d.patience())):
		return
	case silent:
		c.othersSilent++
		fallthrough
	default:
		c.othersQuiet++
	}
	c.others++
}

// checkRefusals halts a rollout that devices turn down, and lets it go on if they change their minds.
func (r *Roster) checkRefusals(ro *rollout, c census) (changed bool) {
	tolerated := 0
	if ro.Wave > 0 {
		tolerated = (len(c.serving) + len(c.pending) + len(c.rejected)) / 10
	}
	// Those that the rollout was not expected to fit say nothing about the rest, once one device has shown that it runs.
	rejected := slices.DeleteFunc(slices.Clone(c.rejected), func(d *device) bool { return ro.Wave > 0 && d.unfit(ro, 0) != "" })
	switch halted := len(rejected) > tolerated && ro.guarded(); {
	case halted:
		reason := rejected[0].Name + ": " + rejected[0].progress(ro).Reason
		if len(rejected) > 1 {
			reason = fmt.Sprintf("%s (and %d more devices)", reason, len(rejected)-1)
		}
		if slices.ContainsFunc(rejected, func(d *device) bool { return d.progress(ro).State == protocol.Failed }) {
			r.halt(ro, reason)
			return true
		} else if ro.Retrying || ro.State == api.Paused {
			return false
		}
		ro.State, ro.Reason, ro.Retrying = api.Halted, reason, true
		r.note(ro, "halted", reason)
		return true
	case ro.Retrying && (len(c.pending) == 0 || ro.Wave > 0 && len(c.serving) > 0):
		ro.State, ro.Reason, ro.Retrying, ro.WaveBegan, ro.SoakBegan = ro.runningState(), "", false, time.Now(), time.Time{}
		r.note(ro, "continued", "the devices that refused it now serve it, or have given way to others")
		return true
	}
	return false
}

// trouble says why the wave has failed the gates that need no figures, if it has.
func (r *Roster) trouble(ro *rollout, c census) string {
	switched := len(c.serving) + len(c.quiet)
	_, watching := ro.limits[gate.Silence]
	switch {
	case gate.StandsOut(c.silent, switched, c.othersSilent, c.others):
		return fmt.Sprintf("%d of %d canaries went silent after taking it, for over %s (%s), against %d of %d devices without it",
			c.silent, switched, brief(ro.limits.Time(gate.Silence)), named(c.quiet), c.othersSilent, c.others)
	case watching && ro.Wave == 0 && gate.StandsOut(ro.Vanished, max(ro.Vanished+c.inWave, 2), max(c.othersQuiet-ro.Vanished, 0), max(c.others-ro.Vanished, 0)) && ro.Vanished > 2*switched:
		return fmt.Sprintf("canaries went silent while fetching it, %d times", ro.Vanished)
	case ro.State != api.Paused && ro.SoakBegan.IsZero() && len(c.pending) > 0 && !ro.WaveBegan.IsZero() && ro.limits.Passed(gate.Deadline, r.sinceBack(later(ro.WaveBegan, ro.Resumed))):
		return fmt.Sprintf("after %s, %d devices of wave %d still do not serve it (%s)", brief(ro.limits.Time(gate.Deadline)), len(c.pending), ro.Wave+1, named(c.pending))
	}
	return ""
}

func named(devices []*device) string {
	var names []string
	for _, d := range devices[:min(len(devices), maxNamed)] {
		names = append(names, d.Name)
	}
	if len(devices) > maxNamed {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

// halt stops a rollout for good, which sends its devices back to what they had.
func (r *Roster) halt(ro *rollout, reason string) {
	ro.State, ro.Reason, ro.Retrying, ro.Ended = api.Halted, reason, false, time.Now()
	ro.WithdrawnAt = r.counter.Next()
	r.note(ro, "halted", reason)
}

// enlist brings the wave up to its size.
func (r *Roster) enlist(ro *rollout, c census) bool {
	places := ro.waves[ro.Wave].size(c.targets) - len(c.serving) - len(c.pending) - len(c.rejected) - (len(c.quiet) - c.silent)
	if places <= 0 || len(c.idle) == 0 || gate.StandsOut(len(c.quiet), len(c.serving)+len(c.quiet), c.othersQuiet, c.others) && ro.guarded() {
		return false
	}
	if ro.WaveBegan.IsZero() || c.inWave == 0 {
		ro.WaveBegan, ro.SoakBegan, ro.unsaved = time.Now(), time.Time{}, true
	}
	for _, d := range ro.inOrder(c.idle)[:min(places, len(c.idle))] {
		r.setMember(ro, store.Member{Device: d.ID, Wave: ro.Wave})
	}
	r.reassignAll() // before the next count, in which they are members
	return true
}

// inOrder puts the most telling canaries first: those that fit and are busy, two of each kind of hardware in turn.
func (ro *rollout) inOrder(devices []*device) []*device {
	type ranked struct {
		*device
		handicap, turn int
	}
	all, seen := make([]ranked, len(devices)), map[[2]string]int{}
	for i, d := range devices {
		all[i].device = d
		switch {
		case !d.online || d.unfit(ro, 0) != "":
			all[i].handicap = 3
		case d.has(ro):
			all[i].handicap = 2
		case ro.soak > 0 && !d.isBusy(ro.subject()):
			all[i].handicap = 1
		}
		group := [2]string{d.class(), fmt.Sprint(all[i].handicap)}
		all[i].turn = seen[group] / 2
		seen[group]++
	}
	slices.SortStableFunc(all, func(a, b ranked) int {
		return cmp.Or(a.handicap-b.handicap, a.turn-b.turn, cmp.Compare(a.class(), b.class()))
	})
	ordered := make([]*device, len(all))
	for i, d := range all {
		ordered[i] = d.device
	}
	return ordered
}

// pass starts a wave's soak when it is ready, and ends the wave when the gates have seen the whole of that.
func (r *Roster) pass(ro *rollout, c census) bool {
	ready := len(c.serving) > 0 && 10*len(c.serving) >= readyTenths*(len(c.serving)+len(c.pending))
	if !ready && len(c.pending) > 0 && !ro.SoakBegan.IsZero() && r.settled() { // they no longer serve it, so the soak counts for nothing
		ro.SoakBegan, ro.unsaved = time.Time{}, true
	}
	if !ready || ro.guarded() && gate.StandsOut(len(c.quiet), len(c.serving)+len(c.quiet), c.othersQuiet, c.others) {
		return false
	}
	switch soaks := ro.soak > 0; {
	case soaks && c.inWave == 0 && !r.settled():
		return false
	case !soaks || c.inWave == 0:
	case ro.SoakBegan.IsZero():
		ro.SoakBegan, ro.WaveBegan, ro.judged, ro.unsaved = time.Now(), cmp.Or(ro.WaveBegan, time.Now()), time.Time{}, true
		return false
	case ro.judged.Before(ro.SoakBegan.Add(ro.soak)):
		return false
	}
	if ro.Wave < len(ro.waves)-1 {
		ro.Wave, ro.WaveBegan, ro.SoakBegan, ro.Vanished = ro.Wave+1, time.Time{}, time.Time{}, 0
		ro.State = ro.runningState()
		r.note(ro, "advanced", fmt.Sprintf("wave %d of %d takes it to %d of %d devices", ro.Wave+1, len(ro.waves), ro.waves[ro.Wave].size(c.targets), c.targets))
		return true
	}
	ro.Done, ro.Ended, ro.SoakBegan = true, time.Now(), time.Time{}
	for id, m := range ro.members {
		if m.Wave > 0 || len(ro.waves) == 1 { // only the canaries are worth remembering
			r.dismiss(ro, id)
		}
	}
	r.note(ro, "completed", fmt.Sprintf("it is on %d of %d devices, and the rest get it when they can", len(c.serving), c.targets))
	return true
}
