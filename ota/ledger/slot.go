package ledger

import (
	"slices"

	"edged/internal/protocol"
)

// remembered is how many of a model's failures, and of its withdrawn orders, a device keeps.
const remembered = 8

// Entry is a release that a device has served.
type Entry struct {
	Assigned
	OnTrial bool `json:"on_trial,omitempty"` // it has not passed its trial
	// Deleted says that its files were given up, so that going back to it needs the controller.
	Deleted bool `json:"deleted,omitempty"`
	// Void says that it was withdrawn or has failed. It serves only until something else can.
	Void bool `json:"void,omitempty"`
}

func (e Entry) held() protocol.Held {
	return protocol.Held{Digest: protocol.ShortDigest(e.Digest), Order: e.Order}
}

// Failure is a release that a device has given up on. Only a new rollout makes it try again.
type Failure struct {
	Assigned
	Reason     string `json:"reason"`
	RolledBack bool   `json:"rolled_back,omitempty"`
	// Gate is set if it failed for its answers, which an order with AnyAnswers overrules.
	Gate string `json:"gate,omitempty"`
}

// withdrawal is a range of orders for one release, or without a digest for the model's removal.
type withdrawal struct {
	Digest string `json:"digest,omitempty"` // as protocol.ShortDigest cuts it
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
}

// slot is what a device knows of one model.
type slot struct {
	// History is newest first. Only its first entry can be void, since a void one is dropped once it has been left.
	History []Entry `json:"history,omitempty"`
	// Retired says that the model has been removed, by the order with the number RetiredBy.
	Retired   bool  `json:"retired,omitempty"`
	RetiredBy int64 `json:"retired_by,omitempty"`
	// Withdrawn holds the halted and rolled-back orders, which a restored controller may give again.
	Withdrawn []withdrawal `json:"withdrawn,omitempty"`
	// Since is the number of the latest order that took effect. An older bundle is a replay.
	Since int64 `json:"since,omitempty"`
	// Starts counts the runs of edged that loaded Starting, and have neither stopped cleanly nor passed it.
	Starting Assigned  `json:"starting,omitzero"`
	Starts   int       `json:"starts,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// clone also makes empty lists nil, so that equal slots compare as equal.
func (s slot) clone() slot {
	s.History = append([]Entry(nil), s.History...)
	s.Withdrawn = append([]withdrawal(nil), s.Withdrawn...)
	s.Failures = append([]Failure(nil), s.Failures...)
	return s
}

func (s slot) unnumbered() slot {
	s = s.clone()
	s.Since = 0
	s.RetiredBy = 0
	s.Withdrawn = nil
	for i := range s.History {
		s.History[i].Order = 0
	}
	return s
}

func (s slot) find(r Release) int {
	return slices.IndexFunc(s.History, func(e Entry) bool { return e.Release == r })
}

// standing lists the releases that the device may go by, best first.
func (s slot) standing() []Entry {
	switch {
	case s.Retired:
		return nil
	case len(s.History) > 0 && s.History[0].Void:
		return s.History[1:]
	}
	return s.History
}

// wanted is the release that should serve.
func (s slot) wanted() (Entry, bool) {
	standing := s.standing()
	if len(standing) == 0 {
		return Entry{}, false
	}
	return standing[0], true
}

// choices is standing, and after that a void release which has yet to be replaced.
func (s slot) choices() []Entry {
	choices := slices.Clone(s.standing())
	if !s.Retired && len(s.History) > 0 && s.History[0].Void {
		choices = append(choices, s.History[0])
	}
	return choices
}

// void keeps the device from going back to an entry.
func (s *slot) void(i int) {
	if i > 0 {
		s.History = slices.Delete(s.History, i, i+1)
		return
	}
	s.History[0].Void = true
	s.History[0].OnTrial = false
}

// promote puts a release first. One that the device has served before needs no second trial.
func (s *slot) promote(a Assigned, onTrial bool) {
	if s.Retired {
		s.History = nil
		s.Retired = false
		s.RetiredBy = 0
	}
	next := Entry{Assigned: a, OnTrial: onTrial}
	s.History = slices.Clone(s.standing())
	if i := s.find(a.Release); i >= 0 {
		before := s.History[i]
		next.OnTrial = onTrial && before.OnTrial
		if before.Order > a.Order {
			next.Assigned = before.Assigned
		}
		s.History = slices.Delete(s.History, i, i+1)
	}
	s.History = slices.Insert(s.History, 0, next)
	s.Failures = slices.DeleteFunc(s.Failures, func(f Failure) bool { return f.Release == a.Release })
	if !next.OnTrial {
		s.stopCounting(a.Release)
	}
	s.trim()
}

// trim keeps the files of the serving and the previous release, and of the last one that passed its trial.
// A release on trial displaces none, so that its failure leaves the device as it was.
func (s *slot) trim() {
	room := 2
	if s.History[0].OnTrial {
		room++
	}
	stored, proven := 0, false
	for i := range s.History {
		e := &s.History[i]
		if e.Deleted {
			continue
		}
		if stored >= room && (proven || e.OnTrial) {
			e.Deleted = true
			continue
		}
		stored++
		proven = proven || !e.OnTrial
	}
	for i := len(s.History) - 1; i >= 0 && len(s.History) > protocol.MaxHeld; i-- {
		if s.History[i].Deleted {
			s.History = slices.Delete(s.History, i, i+1)
		}
	}
}

func (s *slot) stopCounting(r Release) {
	if s.Starting.Release == r {
		s.Starting = Assigned{}
		s.Starts = 0
	}
}

// remember appends to a list of which only the latest are kept.
func remember[T any](list []T, latest T) []T {
	list = append(list, latest)
	return list[max(len(list)-remembered, 0):]
}
