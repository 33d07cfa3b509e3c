package rollout

import (
	"cmp"
	"slices"
	"time"

	"edged/internal/protocol"
)

const (
	// A device with fewer recent requests than this may not get enough in a soak to show its latency.
	briskRequests = 20
	// A device this near its limit may step down at the least extra work, and then no longer shows its best variant.
	nearLimitC = 4
)

// How much a device can tell about a change, the most first.
const (
	telling = iota
	nearItsLimit
	steppedDown
	littleTraffic
	withoutTraffic
	alreadyChanged
	offlineOrUnfit
)

func (ro *rollout) rank(d Device, now time.Time) int {
	model := ro.subject()
	celsius, limit := d.Status.TemperatureC, d.Status.LimitC
	switch {
	case !d.Online || d.unfit(ro, 0) != "":
		return offlineOrUnfit
	case d.has(ro):
		return alreadyChanged
	case ro.soak == 0:
		return telling
	case !d.IsBusy(model, now):
		return withoutTraffic
	case d.RecentRequests(model) < briskRequests:
		return littleTraffic
	case d.isSteppedDown(model):
		return steppedDown
	case celsius != nil && limit != nil && *celsius+nearLimitC >= *limit:
		return nearItsLimit
	}
	return telling
}

// isSteppedDown reports whether the model, or with no name any model, serves a lighter variant than it would unhindered.
func (d Device) isSteppedDown(model string) bool {
	return slices.ContainsFunc(d.Status.Models, func(m protocol.ModelReport) bool { return m.Fallback && (m.Name == model || model == "") })
}

func (ro *rollout) bestCanariesFirst(devices []Device, now time.Time) []Device {
	return inTurn(devices, func(d Device) int { return ro.rank(d, now) })
}

// bestToCompare goes by traffic alone. To prefer cool devices here would hide those that the change has heated.
func (ro *rollout) bestToCompare(devices []Device, now time.Time) []Device {
	ordered := inTurn(devices, func(d Device) int {
		switch {
		case !d.Online:
			return offlineOrUnfit
		case !d.IsBusy(ro.subject(), now):
			return withoutTraffic
		}
		return telling
	})
	return ordered[:min(len(ordered), maxCompared)]
}

// inTurn orders devices by rank, and within that takes two of each class of hardware in turn.
func inTurn(devices []Device, rank func(Device) int) []Device {
	type group struct {
		rank  int
		class string
	}
	type candidate struct {
		device Device
		group
		turn int
	}
	candidates := make([]candidate, len(devices))
	seen := map[group]int{}
	for i, d := range devices {
		g := group{rank(d), d.Class()}
		candidates[i] = candidate{device: d, group: g, turn: seen[g] / 2}
		seen[g]++
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, a.turn-b.turn, cmp.Compare(a.class, b.class))
	})
	ordered := make([]Device, len(candidates))
	for i, c := range candidates {
		ordered[i] = c.device
	}
	return ordered
}
