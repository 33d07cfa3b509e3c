package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
)

// State is every rollout that the fleet has had. It never changes, so it is read without a lock. The zero value has none.
type State struct {
	rollouts []*rollout // oldest first
	tracks   []track    // by key
}

// track is the rollouts of one model, or of one setting.
type track struct {
	key      string
	rollouts []*rollout // newest first
}

// Load makes a State of what the database holds.
func Load(stored store.Records, now time.Time) (State, error) {
	var s State
	byTrack := map[string][]*rollout{}
	for _, record := range stored.Rollouts {
		ro, err := newRollout(record)
		if err != nil {
			return State{}, err
		}
		ro.numberByDate()
		ro.nameHaltingGate()
		ro.WaveBegan = notAfter(ro.WaveBegan, now)
		ro.SoakBegan = notAfter(ro.SoakBegan, now)
		ro.Resumed = notAfter(ro.Resumed, now)
		s.rollouts = append(s.rollouts, ro)
		byTrack[ro.trackKey()] = append(byTrack[ro.trackKey()], ro)
	}
	for _, key := range slices.Sorted(maps.Keys(byTrack)) {
		slices.Reverse(byTrack[key])
		s.tracks = append(s.tracks, track{key: key, rollouts: byTrack[key]})
	}
	for _, m := range stored.Members {
		if ro := s.get(m.Rollout); ro != nil {
			m.Since = notAfter(m.Since, now)
			ro.members[m.Device] = m
		}
	}
	for _, f := range stored.Failures {
		if ro := s.get(f.Rollout); ro != nil {
			ro.failures[f.Device] = f.Reason
		}
	}
	return s, nil
}

// notAfter mends a time that was stored under a clock that ran ahead, since a wait would last until it came.
func notAfter(t, now time.Time) time.Time {
	if t.After(now) {
		return now
	}
	return t
}

func (s State) index(id int64) (i int, found bool) {
	return slices.BinarySearchFunc(s.rollouts, id, func(ro *rollout, id int64) int { return cmp.Compare(ro.ID, id) })
}

// get returns nil if there is no such rollout.
func (s State) get(id int64) *rollout {
	i, found := s.index(id)
	if !found {
		return nil
	}
	return s.rollouts[i]
}

func unknownRollout(id int64) error {
	return api.Refuse(api.ErrUnknown, "there is no rollout %d: 'edgectl rollouts' lists them", id)
}

func (s State) trackIndex(key string) (i int, found bool) {
	return slices.BinarySearchFunc(s.tracks, key, func(t track, key string) int { return cmp.Compare(t.key, key) })
}

// trackOf returns an empty track if ro would be the first on it.
func (s State) trackOf(ro *rollout) track {
	i, found := s.trackIndex(ro.trackKey())
	if !found {
		return track{key: ro.trackKey()}
	}
	return s.tracks[i]
}

// with returns a State in which ro takes the place of the rollout with its ID, or else is the newest.
func (s State) with(ro *rollout) State {
	next := State{rollouts: slices.Clone(s.rollouts), tracks: slices.Clone(s.tracks)}
	t := s.trackOf(ro)
	t.rollouts = slices.Clone(t.rollouts)
	if i, found := s.index(ro.ID); found {
		next.rollouts[i] = ro
		t.rollouts[slices.Index(t.rollouts, s.rollouts[i])] = ro
	} else {
		next.rollouts = append(next.rollouts, ro)
		t.rollouts = slices.Insert(t.rollouts, 0, ro)
	}
	if i, found := s.trackIndex(t.key); found {
		next.tracks[i] = t
	} else {
		next.tracks = slices.Insert(next.tracks, i, t)
	}
	return next
}

// Without returns the State after a device's removal, as the database has it by itself.
func (s State) Without(device string) State {
	next := s
	for _, ro := range s.rollouts {
		_, isMember := ro.members[device]
		_, failed := ro.failures[device]
		if !isMember && !failed {
			continue
		}
		copied := *ro
		copied.members = maps.Clone(ro.members)
		copied.failures = maps.Clone(ro.failures)
		delete(copied.members, device)
		delete(copied.failures, device)
		next = next.with(&copied)
	}
	return next
}

// successors lists the newer rollouts that take devices over from ro.
func (t track) successors(ro *rollout) []*rollout {
	newer := t.rollouts[:slices.Index(t.rollouts, ro)]
	return filter(newer, (*rollout).live)
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}
