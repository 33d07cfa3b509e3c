package rollout

import (
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// LastOrder returns the highest number that any rollout was given.
func (s State) LastOrder() int64 {
	var last int64
	for _, ro := range s.rollouts {
		last = max(last, ro.Order, ro.WithdrawnAt)
	}
	return last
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

// source returns the rollout that gave an order, or nil if it came by a bundle or before a restore.
func (t track) source(h protocol.Held) *rollout {
	for _, ro := range t.rollouts {
		if ro.gave(h) {
			return ro
		}
	}
	return nil
}

// takesBack reports whether the rollout's withdrawal also covers an earlier order from elsewhere, such as a bundle, for the same release.
func (ro *rollout) takesBack(d Device, h protocol.Held) bool {
	if !ro.withdrawn() || h.Digest != protocol.ShortDigest(ro.Digest) || h.Order > ro.WithdrawnAt {
		return false
	}
	reachedAll := ro.State == api.RolledBack || ro.inLastWave()
	return ro.hasMember(d) || reachedAll && ro.matches(d)
}

// recall takes back an order for a withdrawn rollout, and the tries of the same change around it as far as those are withdrawn too.
func (t track) recall(ro *rollout, h protocol.Held) protocol.Recall {
	tries := filter(t.rollouts, ro.sameChange)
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
func (d Device) held(model string) []protocol.Held {
	agent := d.Status.Agent
	if agent != nil && agent.Digest != "" && model == protocol.AgentRelease(agent.Arch) {
		return []protocol.Held{{Digest: protocol.ShortDigest(agent.Digest)}}
	}
	return d.Status.Held[model]
}

// recalls lists the orders that d holds and that no longer apply to it, given the rollout that does, if any.
// An order that the controller does not know stands: it came by a bundle, or before a restore.
func (t track) recalls(d Device, chosen *rollout) []protocol.Recall {
	var recalls []protocol.Recall
	for _, h := range d.held(t.key) {
		if source := t.source(h); source != nil {
			if source.withdrawn() {
				recalls = append(recalls, t.recall(source, h))
			} else if chosen != nil && chosen.Order < h.Order && !source.matches(d) {
				recalls = append(recalls, protocol.Recall{Model: t.key, Held: h})
			}
			continue
		}
		if chosen != nil && h.Digest == protocol.ShortDigest(chosen.Digest) {
			continue
		}
		i := slices.IndexFunc(t.rollouts, func(ro *rollout) bool { return ro.takesBack(d, h) })
		if i >= 0 {
			recalls = append(recalls, t.recall(t.rollouts[i], h))
		}
	}
	return recalls
}

// laterOrder returns the order that d goes by, if that is later than ro and stands.
func (t track) laterOrder(ro *rollout, d Device) (order protocol.Held, found bool) {
	held := d.Status.Held[t.key]
	if len(held) == 0 || held[0].Order <= ro.Order {
		return protocol.Held{}, false
	}
	recalled := slices.ContainsFunc(t.recalls(d, ro), func(r protocol.Recall) bool { return r.Held == held[0] })
	return held[0], !recalled
}

// passesOver reports whether d will not take ro, because it keeps a later bundle or a later rollout that was aborted. No wave waits for it.
func (t track) passesOver(ro *rollout, d Device) bool {
	if d.has(ro) {
		return false
	}
	_, holdsLater := t.laterOrder(ro, d)
	chosen := t.choose(d)
	return holdsLater || chosen != nil && chosen.ID > ro.ID && chosen.State == api.Aborted
}

// overtaken reports whether d goes by an order that is later than ro, and that no rollout gave.
func (t track) overtaken(ro *rollout, d Device) bool {
	order, found := t.laterOrder(ro, d)
	return found && t.source(order) == nil
}

// holdsOther reports whether d has served a release of the rollout's model that it could go back to. Of edged, it always has the package.
func (d Device) holdsOther(ro *rollout) bool {
	return protocol.AgentArch(ro.Model) != "" || slices.ContainsFunc(d.Status.Held[ro.trackKey()], func(h protocol.Held) bool {
		return h.Digest != "" && h.Digest != protocol.ShortDigest(ro.Digest)
	})
}

// keeps reports whether d serves a withdrawn release because going back never takes a device's last one away.
func (t track) keeps(ro *rollout, d Device) bool {
	return ro.Kind == api.KindRelease && ro.withdrawn() && d.has(ro) && t.choose(d) == nil && !d.holdsOther(ro)
}
