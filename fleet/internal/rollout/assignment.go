package rollout

import (
	"maps"
	"slices"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/ota"
)

// Assignment is what one device should have.
type Assignment struct {
	Releases     []ota.Assigned
	Remove       []string
	RemoveOrders map[string]int64
	Recalls      []protocol.Recall
	Settings     map[string]string

	rollouts []int64 // that it comes from
}

// sameOrders reports whether both tell a device the same.
func (a Assignment) sameOrders(b Assignment) bool {
	return slices.Equal(a.Releases, b.Releases) && slices.Equal(a.Remove, b.Remove) && maps.Equal(a.RemoveOrders, b.RemoveOrders) &&
		slices.Equal(a.Recalls, b.Recalls) && maps.Equal(a.Settings, b.Settings)
}

func (s State) assignmentFor(d Device) Assignment {
	var a Assignment
	for _, t := range s.tracks {
		chosen := t.choose(d)
		a.Recalls = append(a.Recalls, t.recalls(d, chosen)...)
		if chosen != nil {
			a.add(chosen)
		}
	}
	return a
}

func (a *Assignment) add(ro *rollout) {
	a.rollouts = append(a.rollouts, ro.ID)
	switch {
	case ro.Kind == api.KindRelease:
		assigned := ota.Assigned{Release: ro.release(), Rollout: ro.ID, AnyAnswers: !ro.judgesAnswers()}
		if protocol.AgentArch(ro.Model) == "" { // a build of edged needs no number, since only the controller orders those
			assigned.Order = ro.Order
		}
		a.Releases = append(a.Releases, assigned)
	case ro.Kind == api.KindRemoval:
		if a.RemoveOrders == nil {
			a.RemoveOrders = map[string]int64{}
		}
		a.Remove = append(a.Remove, ro.Model)
		a.RemoveOrders[ro.Model] = ro.Order
	case ro.Version != "":
		if a.Settings == nil {
			a.Settings = map[string]string{}
		}
		a.Settings[ro.Model] = ro.Version
	}
}

func (ro *rollout) release() ota.Release {
	return ota.Release{Name: ro.Model, Version: ro.Version, Digest: ro.Digest}
}

// choose returns the newest rollout that is open to d and has not failed on it.
func (t track) choose(d Device) *rollout {
	for _, ro := range t.rollouts {
		if !ro.failedOn(d) && ro.admits(d) {
			return ro
		}
	}
	return nil
}

// Offered lists the releases that d may fetch, the likeliest first. admitted holds the rollouts that it has ever been assigned.
// What a device says that it serves counts for nothing, since every digest is public.
func (s State) Offered(d Device, admitted store.RolloutSet) []ota.Release {
	var releases []ota.Release
	for _, assigned := range d.Sent.Releases {
		releases = append(releases, assigned.Release)
	}
	ids := admitted.IDs()
	for _, ro := range slices.Backward(s.rollouts) {
		_, wasAssigned := slices.BinarySearch(ids, ro.ID)
		if ro.Kind == api.KindRelease && (wasAssigned || ro.hasMember(d) || ro.admits(d)) {
			releases = append(releases, ro.release())
		}
	}
	return releases
}
