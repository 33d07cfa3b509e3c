package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
	"edged/internal/stats"
)

const (
	// A smaller fleet has no waves between its first and its last.
	leastForShares = 10
	defaultSoak    = 5 * time.Minute
	// A default soak also lasts this many reports.
	soakReports   = 5
	leastCanaries = 3
)

// subject is the model whose figures the gates read. It is empty when the change bears on all of them.
func (ro *rollout) subject() string {
	pinned, isPin := strings.CutPrefix(ro.Model, protocol.SettingPin)
	if ro.Kind == api.KindSetting && isPin {
		return pinned
	}
	if ro.Kind != api.KindRelease || protocol.AgentArch(ro.Model) != "" {
		return ""
	}
	return ro.Model
}

// completePlan fills in what the operator left out of a new rollout's plan.
func (ro *rollout) completePlan(t track, targets []Device, now time.Time) error {
	p := ro.Plan
	if p.Soak == "" {
		// Devices that have yet to go back from a withdrawn try have not been through its gates.
		retried := t.lastTryWithdrawn(ro)
		lacking := filter(targets, func(d Device) bool { return retried || !d.has(ro) })
		p.Soak = brief(ro.soakFor(lacking, now))
		ro.EndsEarly = len(lacking) > 0
	}
	if len(p.Waves) == 0 {
		p.Waves = wavesFor(len(targets), p.Watched())
		if ro.Soak == "" && !p.Watched() && t.servedAlready(ro, targets) {
			p.Waves = []string{everyone}
		}
	}
	if name := ro.expectedToTrip(targets); name != "" {
		p.Gates = maps.Clone(p.Gates)
		p.Gates[name] = cmp.Or(p.Gates[name], gate.Off)
	}
	parsed, clean, err := parsePlan(p)
	if err != nil {
		return err
	}
	ro.plan = parsed
	ro.Plan = clean
	ro.State = ro.runningState()
	return nil
}

// lastTryWithdrawn reports whether the latest rollout of the same change was halted or rolled back.
func (t track) lastTryWithdrawn(ro *rollout) bool {
	i := slices.IndexFunc(t.rollouts, ro.sameChange)
	return i >= 0 && t.rollouts[i].withdrawn()
}

// soakFor is the longest that a default soak lasts. It is zero unless one of the devices has traffic, so idle fleets finish at once.
func (ro *rollout) soakFor(targets []Device, now time.Time) time.Duration {
	var intervals []time.Duration
	for _, d := range targets {
		if d.Online && d.IsBusy(ro.subject(), now) {
			intervals = append(intervals, d.Interval())
		}
	}
	if len(intervals) == 0 {
		return 0
	}
	return max(defaultSoak, soakReports*stats.Median(intervals))
}

func wavesFor(targets int, soaks bool) []string {
	first := 1
	shares := []int{10}
	if soaks {
		onePercent := (targets + 99) / 100
		first = max(min(leastCanaries, targets/2), onePercent, 1)
		shares = []int{10, 50}
	}
	waves := []string{strconv.Itoa(first)}
	for _, percent := range shares {
		if targets >= leastForShares && targets*percent/100 > first {
			waves = append(waves, fmt.Sprint(percent, "%"))
		}
	}
	return append(waves, everyone)
}

// servedAlready reports whether a device serves the release, which is all that a canary without a soak would show.
func (t track) servedAlready(ro *rollout, targets []Device) bool {
	return ro.Kind == api.KindRelease && slices.ContainsFunc(targets, func(d Device) bool {
		return d.Online && d.has(ro) && !t.progress(ro, d).Rejected()
	})
}

// expectedToTrip names the gate that is off by default for this change, if any.
// A limit or a pin is meant to move devices between variants, and a model's first release to make them work.
func (ro *rollout) expectedToTrip(targets []Device) string {
	if ro.Kind == api.KindSetting {
		return gate.Fallback
	}
	if ro.subject() != "" && !anyServes(targets, ro.Model) {
		return gate.Temperature
	}
	return ""
}
