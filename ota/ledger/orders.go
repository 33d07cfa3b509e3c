package ledger

import (
	"cmp"
	"slices"

	"edged/internal/protocol"
)

// Choices lists the releases that could serve a model, best first.
func (l *Ledger) Choices(name string) []Entry { return l.slot(name).choices() }

// Holds returns the entry of a release whose files the device should have.
func (l *Ledger) Holds(r Release) (Entry, bool) {
	held := l.slot(r.Name)
	i := held.find(r)
	if i < 0 || held.History[i].Deleted {
		return Entry{}, false
	}
	return held.History[i], true
}

// Held lists, by model, the orders that the controller may need to recall. It also returns the highest number that has taken effect.
func (l *Ledger) Held() (orders map[string][]protocol.Held, last int64) {
	orders = map[string][]protocol.Held{}
	for name, held := range l.snapshot().models {
		last = max(last, held.Since)
		if held.Retired {
			orders[name] = []protocol.Held{{Order: held.RetiredBy}}
		}
		for _, e := range held.standing() {
			orders[name] = append(orders[name], e.held())
		}
	}
	return orders, last
}

// Withdraw takes back the orders that an assignment recalls for good. A release that it also assigns goes on under that order.
func (l *Ledger) Withdraw(recalls []protocol.Recall, assigned []Assigned) {
	for _, recall := range recalls {
		if recall.Withdrawn == 0 {
			continue
		}
		var instead Assigned
		if i := slices.IndexFunc(assigned, func(a Assigned) bool { return a.Name == recall.Model }); i >= 0 {
			instead = assigned[i]
		}
		l.force(recall.Model, func(held *slot) { held.withdraw(recall, instead) })
	}
}

func (s *slot) withdraw(recall protocol.Recall, instead Assigned) {
	retirement := s.Retired && recall.Held == protocol.Held{Order: s.RetiredBy}
	i := slices.IndexFunc(s.History, func(e Entry) bool { return e.held() == recall.Held && !e.Void })
	if i < 0 && !retirement {
		return
	}
	s.Withdrawn = remember(s.Withdrawn, withdrawal{Digest: recall.Digest, First: recall.Orders[0], Last: recall.Orders[1]})
	s.Since = max(s.Since, recall.Withdrawn)
	switch {
	case retirement:
		s.Retired = false
		s.RetiredBy = 0
		s.History = slices.DeleteFunc(s.History, func(e Entry) bool { return e.Void })
	case s.History[i].Release == instead.Release && !s.withdrew(instead):
		s.History[i].Assigned = instead
	default:
		s.void(i)
	}
}

func (s slot) withdrew(a Assigned) bool {
	return a.Order != 0 && slices.ContainsFunc(s.Withdrawn, func(w withdrawal) bool {
		return w.Digest == protocol.ShortDigest(a.Digest) && w.First <= a.Order && a.Order <= w.Last
	})
}

// Withdrawn reports whether the device was once told that this order had been halted or rolled back.
func (l *Ledger) Withdrawn(a Assigned) bool { return l.slot(a.Name).withdrew(a) }

// Outranked reports whether the device goes by a later order for a model than this one, and that is not recalled.
// It then came by a bundle, or from a controller that has since been restored.
func (l *Ledger) Outranked(name string, order int64, recalls []protocol.Recall) bool {
	held := l.slot(name)
	latest := protocol.Held{Order: held.RetiredBy}
	if wanted, found := held.wanted(); found {
		latest = wanted.held()
	}
	recalled := slices.ContainsFunc(recalls, func(r protocol.Recall) bool { return r.Model == name && r.Held == latest })
	return latest.Order > order && !recalled
}

// Commit records a staged release as the one that serves its model, without a trial.
func (l *Ledger) Commit(a Assigned) error { return l.commit(a, false) }

// Try is Commit for a release that stays on trial until Pass or Reject.
func (l *Ledger) Try(a Assigned) error { return l.commit(a, true) }

func (l *Ledger) commit(a Assigned, onTrial bool) error {
	before := l.snapshot()
	_, stored := l.Holds(a.Release)
	// A damaged release is no use as a fallback, so it must not displace a whole one.
	var damaged []Release
	for _, e := range before.models[a.Name].standing() {
		if !stored && !e.Deleted && l.verify(e.Release) != nil {
			damaged = append(damaged, e.Release)
		}
	}
	change := func(held *slot) {
		for i, e := range held.History {
			held.History[i].Deleted = e.Deleted || slices.Contains(damaged, e.Release)
		}
		wanted, _ := held.wanted()
		if wanted.Release != a.Release || a.Order != 0 {
			held.Since = max(held.Since, cmp.Or(a.Order, before.sequence))
		}
		held.promote(a, onTrial)
	}
	if !stored {
		return l.record(a.Name, change)
	}
	l.force(a.Name, change)
	return nil
}

// Serving records that one of a model's choices serves, and reports whether a void one has so been left for good.
func (l *Ledger) Serving(r Release) (left bool) {
	held := l.slot(r.Name)
	if held.Retired || held.find(r) < 1 || !held.History[0].Void {
		return false
	}
	l.force(r.Name, func(held *slot) {
		if held.find(r) > 0 && held.History[0].Void {
			held.History = held.History[1:]
		}
	})
	return true
}

// GoesBy reports whether the device has nothing left to record for an order. One to remove a model has no digest.
func (l *Ledger) GoesBy(a Assigned) bool {
	held := l.slot(a.Name)
	if a.Digest == "" {
		return len(held.History) == 0 || held.Retired && held.RetiredBy >= a.Order
	}
	wanted, _ := held.wanted()
	return wanted.Release == a.Release && wanted.Order >= a.Order
}

// Fetched records that the files of a release which the device is to go back to are there again.
func (l *Ledger) Fetched(r Release) {
	l.force(r.Name, func(held *slot) {
		if i := held.find(r); i >= 0 && !held.Retired {
			held.History[i].Deleted = false
		}
	})
}

// Remove retires a model, whose files the store then deletes. Its history stays, in case the order is withdrawn.
func (l *Ledger) Remove(name string, order int64) {
	sequence := l.Sequence()
	l.force(name, func(held *slot) {
		if len(held.History) == 0 {
			return
		}
		if !held.Retired || order != 0 {
			held.Since = max(held.Since, cmp.Or(order, sequence))
		}
		for i := range held.History {
			held.History[i].Deleted = true
		}
		held.Retired = true
		held.RetiredBy = max(held.RetiredBy, order)
		held.stopCounting(held.Starting.Release)
	})
}
