package rollout

import (
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

// census sorts a rollout's targets at one moment.
type census struct {
	targets int

	// Each member is in one of these.
	serving    []Device
	pending    []Device
	rejected   []Device
	quiet      []Device // offline since they switched
	droppedOut []Device // offline before they switched

	inWave   int // members of the current wave
	silent   int // quiet members that are past the silence gate's limit
	vanished int // members that dropped out during their download, while the controller could hear
	awaited  int // devices in no wave that may only seem offline

	// idle lists the devices that are online, and in no wave yet.
	idle []Device
	// others counts the devices in no wave that were online when this one began.
	others       int
	othersQuiet  int
	othersSilent int
}

func takeCensus(t track, ro *rollout, fleet Fleet, now time.Time) census {
	var c census
	successors := t.successors(ro)
	reception := fleet.Reception
	for _, d := range fleet.Devices {
		takenOver := slices.ContainsFunc(successors, func(newer *rollout) bool { return newer.matches(d) && !newer.failedOn(d) })
		if takenOver || !ro.matches(d) || t.passesOver(ro, d) {
			continue
		}
		c.targets++
		m, isMember := ro.members[d.ID]
		awaited := reception.Awaits(d.Device, now)
		excused := awaited || isMember && reception.LostInBlackout(d.Device, m.Since)
		silent := !d.Online && !excused && ro.limits.Passed(gate.Silence, reception.AfterAbsence(d.LastSeen), now)
		if !isMember {
			c.addOther(ro, d, silent)
			if awaited && !d.LastSeen.IsZero() {
				c.awaited++
			}
			continue
		}
		if m.Wave == ro.Wave {
			c.inWave++
		}
		target := t.progress(ro, d)
		gone := !d.Online && !awaited
		switch {
		case gone && target.State == protocol.Refused: // it cannot change its mind
			c.droppedOut = append(c.droppedOut, d)
		case target.Rejected():
			c.rejected = append(c.rejected, d)
		case d.Online && target.State == protocol.Serving:
			c.serving = append(c.serving, d)
		case !gone:
			c.pending = append(c.pending, d)
		case target.State == protocol.Serving || target.State == protocol.Activating:
			c.quiet = append(c.quiet, d)
			if silent {
				c.silent++
			}
		default:
			c.droppedOut = append(c.droppedOut, d)
			if target.State != api.Waiting && !d.Stopped && !d.LastSeen.Before(reception.Since) && !reception.Blackout {
				c.vanished++
			}
		}
	}
	return c
}

func (c *census) addOther(ro *rollout, d Device, silent bool) {
	if d.Online {
		c.idle = append(c.idle, d)
		c.others++
		return
	}
	if ro.WaveBegan.IsZero() || d.LastSeen.Before(ro.WaveBegan.Add(-d.Patience())) {
		return
	}
	c.others++
	c.othersQuiet++
	if silent {
		c.othersSilent++
	}
}

// taken counts the members that fill a place in the waves.
func (c *census) taken() int {
	return len(c.serving) + len(c.pending) + len(c.rejected) + len(c.quiet) - c.silent
}

// switched counts the members that have taken the change.
func (c *census) switched() int { return len(c.serving) + len(c.quiet) }

// quietStandsOut reports whether so many members have gone offline after switching that the change may be to blame.
func (c *census) quietStandsOut() bool {
	return gate.StandsOut(len(c.quiet), c.switched(), c.othersQuiet, c.others)
}
