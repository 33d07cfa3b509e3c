package roster

import (
	"maps"
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// Counter numbers orders and assignments. Its numbers rise whatever the clock does.
type Counter interface {
	Next() int64
	// Witness makes the next number higher than one that a device holds.
	Witness(number int64)
}

// number gives the rollout the latest word on its model, also over bundles and over what a restore has lost.
func (r *Roster) number(ro *rollout) {
	ro.Order = r.counter.Next()
	if ro.FirstOrder == 0 {
		ro.FirstOrder = ro.Order
	}
	ro.unsaved = true
}

// numberByDate is for a rollout that was stored without numbers. The counter keeps pace with the clock, so its dates will do.
func (ro *rollout) numberByDate() {
	if ro.Order == 0 {
		ro.Order = max(ro.Started.UnixMilli(), ro.ID)
		ro.FirstOrder = ro.Order
	}
	if ro.withdrawn() && ro.WithdrawnAt == 0 {
		ro.WithdrawnAt = max(ro.Ended.UnixMilli(), ro.Order+1)
	}
}

// gave reports whether an order that a device holds came from this rollout.
func (ro *rollout) gave(h protocol.Held) bool {
	return h.Digest == protocol.ShortDigest(ro.Digest) && ro.FirstOrder <= h.Order && h.Order <= ro.Order
}

// takesBack reports whether the rollout's withdrawal also covers an earlier order from elsewhere, such as a bundle, for the same release.
func (ro *rollout) takesBack(d *device, h protocol.Held) bool {
	if !ro.withdrawn() || h.Digest != protocol.ShortDigest(ro.Digest) || h.Order > ro.WithdrawnAt {
		return false
	}
	_, isMember := ro.members[d.ID]
	reachedAll := ro.State == api.RolledBack || ro.runningState() == api.Open
	return isMember || reachedAll && ro.matches(d)
}

// recall takes back an order for a withdrawn rollout, and the tries of the same change around it as far as those are withdrawn too.
func (ro *rollout) recall(h protocol.Held) protocol.Recall {
	tries := slices.DeleteFunc(slices.Clone(ro.track.rollouts), func(other *rollout) bool { return !other.sameChange(ro) })
	newest := slices.Index(tries, ro)
	oldest := newest
	for newest > 0 && tries[newest-1].withdrawn() {
		newest--
	}
	for oldest+1 < len(tries) && tries[oldest+1].withdrawn() {
		oldest++
	}
	return protocol.Recall{Model: ro.Model, Held: h, Withdrawn: ro.WithdrawnAt, Orders: [2]int64{tries[oldest].FirstOrder, tries[newest].Order}}
}

// held lists the orders that d reports for a model. A build of edged is known by its digest alone.
func (d *device) held(model string) []protocol.Held {
	if agent := d.Status.Agent; agent != nil && agent.Digest != "" && model == protocol.AgentRelease(agent.Arch) {
		return []protocol.Held{{Digest: protocol.ShortDigest(agent.Digest)}}
	}
	return d.Status.Held[model]
}

// recalls lists the orders that d holds and that no longer apply to it, given the rollout that does, if any.
// An order that the controller does not know stands: it came by a bundle, or before a restore.
func (t *track) recalls(d *device, chosen *rollout) (recalls []protocol.Recall) {
	for _, h := range d.held(t.key) {
		if i := slices.IndexFunc(t.rollouts, func(ro *rollout) bool { return ro.gave(h) }); i >= 0 {
			source := t.rollouts[i]
			if source.withdrawn() {
				recalls = append(recalls, source.recall(h))
			} else if chosen != nil && chosen.Order < h.Order && !source.matches(d) {
				recalls = append(recalls, protocol.Recall{Model: t.key, Held: h})
			}
			continue
		}
		if chosen != nil && h.Digest == protocol.ShortDigest(chosen.Digest) {
			continue
		}
		if i := slices.IndexFunc(t.rollouts, func(ro *rollout) bool { return ro.takesBack(d, h) }); i >= 0 {
			recalls = append(recalls, t.rollouts[i].recall(h))
		}
	}
	return recalls
}

const (
	overtakenReason = "it goes by a later order, from a bundle or from before a restore: push again to overrule that"
	keptReason      = "the device has no other release to go back to, so it keeps this one: push another, or retire the model"
)

// laterOrder returns the order that d goes by, if that is later than ro and stands.
func (d *device) laterOrder(ro *rollout) (later protocol.Held, found bool) {
	held := d.Status.Held[ro.trackKey()]
	if len(held) == 0 || held[0].Order <= ro.Order {
		return later, false
	}
	recalled := slices.ContainsFunc(ro.track.recalls(d, ro), func(r protocol.Recall) bool { return r.Held == held[0] })
	return held[0], !recalled
}

// passesOver reports whether d will not take ro, because it keeps a later bundle or a later rollout that was aborted. No wave waits for it.
func (d *device) passesOver(ro *rollout) bool {
	if d.has(ro) {
		return false
	}
	_, holdsLater := d.laterOrder(ro)
	chosen := ro.track.choose(d)
	return holdsLater || chosen != nil && chosen.ID > ro.ID && chosen.State == api.Aborted
}

// overtaken reports whether d goes by an order that is later than ro, and that no rollout gave.
func (d *device) overtaken(ro *rollout) bool {
	later, found := d.laterOrder(ro)
	return found && !slices.ContainsFunc(ro.track.rollouts, func(other *rollout) bool { return other.gave(later) })
}

// holdsOther reports whether d has served a release of the rollout's model that it could go back to. Of edged, it always has the package.
func (d *device) holdsOther(ro *rollout) bool {
	return protocol.AgentArch(ro.Model) != "" || slices.ContainsFunc(d.Status.Held[ro.trackKey()], func(h protocol.Held) bool {
		return h.Digest != "" && h.Digest != protocol.ShortDigest(ro.Digest)
	})
}

// keeps reports whether d serves a withdrawn release because going back never takes a device's last one away.
func (d *device) keeps(ro *rollout) bool {
	return ro.Kind == api.KindRelease && ro.withdrawn() && d.has(ro) && ro.track.choose(d) == nil && !d.holdsOther(ro)
}

func sameHeld(a, b protocol.Status) bool { return maps.EqualFunc(a.Held, b.Held, slices.Equal) }
