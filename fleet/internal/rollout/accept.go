package rollout

import (
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
)

// Accept overrules a gate's halt: it starts the same change and plan again with that gate off, and returns the new rollout's ID.
// Doing it twice is the same as once. order is as for Start.
func Accept(s State, fleet Fleet, id, order int64, now time.Time) (Decision, int64, error) {
	halted := s.get(id)
	if halted == nil {
		return Decision{}, 0, unknownRollout(id)
	}
	if err := halted.checkAcceptable(); err != nil {
		return Decision{}, 0, err
	}
	t := s.trackOf(halted)
	for _, newer := range t.rollouts[:slices.Index(t.rollouts, halted)] {
		shared := newer.covers(halted) || slices.ContainsFunc(fleet.Devices, func(d Device) bool { return newer.matches(d) && halted.matches(d) })
		switch {
		case newer.Accepts == id && newer.live():
			return Step(s, fleet, now), newer.ID, nil
		case newer.Accepts == id && newer.State == api.Halted:
			return Decision{}, 0, api.Refuse(api.ErrConflict, "rollout %d was accepted as rollout %d, which has halted too: 'edgectl rollouts %[2]d' says why", id, newer.ID)
		case shared && !newer.withdrawn():
			return Decision{}, 0, api.Refuse(api.ErrConflict, "rollout %d (%s) came after rollout %d, and accepting that would replace it: to do so, push it again with --gate %s=off",
				newer.ID, newer.title(), id, halted.HaltedBy)
		}
	}
	return start(s, fleet, halted.again(), id, order, now)
}

func (ro *rollout) checkAcceptable() error {
	switch {
	case ro.State != api.Halted:
		return api.Refuse(api.ErrConflict, "rollout %d (%s) has no halt to accept", ro.ID, ro.title())
	case ro.Retrying:
		return api.Refuse(api.ErrConflict, "rollout %d cannot be accepted, since no gate halted it. It goes on by itself once devices stop refusing it: %s", ro.ID, ro.Reason)
	case ro.HaltedBy == "":
		return api.Refuse(api.ErrConflict, "rollout %d cannot be accepted, since no gate halted it. Mend the release and push it again: %s", ro.ID, ro.Reason)
	}
	return nil
}

// again is the request that repeats a halted rollout without the gate that halted it.
func (ro *rollout) again() api.RolloutRequest {
	plan := ro.Plan
	plan.Gates = maps.Clone(plan.Gates)
	plan.Gates[ro.HaltedBy] = gate.Off
	if ro.EndsEarly {
		plan.Soak = ""
	}
	return api.RolloutRequest{Kind: ro.Kind, Model: ro.Model, Version: ro.Version, Digest: ro.Digest, Plan: plan, MemoryBytes: ro.MemoryBytes, DiskBytes: ro.DiskBytes}
}

// nameHaltingGate is for a halt that was stored without its gate, which the verdict still shows.
func (ro *rollout) nameHaltingGate() {
	if ro.State != api.Halted || ro.HaltedBy != "" || ro.Verdict == nil {
		return
	}
	for _, f := range ro.Verdict.Findings {
		if f.Verdict == api.Failed && f.Reason == ro.Reason {
			ro.HaltedBy = f.Gate
		}
	}
}
