package rollout

import (
	"slices"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// Undoing says what a rollback would do or, of a rollout that is withdrawn, what it has done.
type Undoing struct {
	// To names what the devices would go back to. It is empty if a rollback would be refused, or take no device back.
	To []string
	// Keeping counts the devices that have the change and nothing to go back to.
	Keeping int
	// Reached holds the names of the devices that a withdrawn rollout had reached.
	Reached map[string]bool
}

// Undoing changes nothing. admitted holds, by a device's ID, the rollouts of releases that it has ever been assigned.
func (s State) Undoing(id int64, fleet Fleet, admitted map[string]store.RolloutSet) Undoing {
	ro := s.get(id)
	if ro == nil {
		return Undoing{}
	}
	if ro.withdrawn() {
		return Undoing{Reached: ro.reached(fleet, admitted)}
	}
	t := s.trackOf(ro)
	undone, err := t.undoneWith(ro, fleet)
	if err != nil {
		return Undoing{}
	}
	rest := track{key: t.key, rollouts: filter(t.rollouts, func(other *rollout) bool { return !slices.Contains(undone, other.ID) })}
	var u Undoing
	for _, d := range fleet.Devices {
		next := rest.choose(d)
		unmoved := next != nil && (next.ID > ro.ID || next.sameChange(ro))
		if !ro.matches(d) || unmoved {
			continue
		}
		earlier := t.earlier(ro, next, d)
		if earlier == "" && d.has(ro) {
			u.Keeping++
		}
		if earlier != "" && !slices.Contains(u.To, earlier) {
			u.To = append(u.To, earlier)
		}
	}
	slices.Sort(u.To)
	return u
}

// earlier names what d would have without ro, given the rollout that would then apply to it. It is empty if d would keep ro.
func (t track) earlier(ro, next *rollout, d Device) string {
	for _, h := range d.Status.Held[t.key] {
		source := t.source(h)
		gone := h.Digest == "" || h.Digest == protocol.ShortDigest(ro.Digest) || source != nil && source.withdrawn()
		switch {
		case ro.Kind != api.KindRelease || gone || next != nil && (source != nil || h.Order <= next.Order):
		case source != nil:
			return source.title()
		default:
			return "the release that it had before" // from a bundle, or from before a restore
		}
	}
	switch {
	case next != nil && next.Kind == api.KindRemoval:
		return "no " + ro.Model
	case next != nil && next.Version != "":
		return next.title()
	case ro.Kind == api.KindSetting && ro.Version != "":
		return "the device's own " + ro.Model
	case ro.Kind == api.KindRelease && protocol.AgentArch(ro.Model) != "":
		return "the package's edged"
	}
	return ""
}

// reached cannot go by members alone, since a rollout that is done forgets all but its canaries.
func (ro *rollout) reached(fleet Fleet, admitted map[string]store.RolloutSet) map[string]bool {
	names := map[string]bool{}
	for _, d := range fleet.Devices {
		assigned := d.Enrolled.Before(ro.Ended) && d.LastSeen.After(ro.Started)
		if ro.Kind == api.KindRelease {
			assigned = slices.Contains(admitted[d.ID].IDs(), ro.ID)
		}
		if ro.hasMember(d) || ro.Done && assigned {
			names[d.Name] = true
		}
	}
	return names
}
