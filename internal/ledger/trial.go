package ledger

import (
	"maps"
	"reflect"
	"slices"
)

// keptFailures is how many of a model's failed releases a device remembers.
const keptFailures = 8

// slot is what a device knows of one model.
type slot struct {
	Serving  Release `json:"serving"`
	Previous Release `json:"previous,omitzero"`
	// Proven is the last release that was not on trial, while Serving is.
	Proven Release `json:"proven,omitzero"`
	// Trial is Serving, until it has passed.
	Trial Assigned `json:"trial,omitzero"`
	// Since is when the order for Serving was given, in the controller's milliseconds. An older bundle is a replay.
	Since int64 `json:"since,omitempty"`
	// Starts counts the runs of edged that loaded Starting, and have neither stopped cleanly nor passed it.
	Starting Assigned  `json:"starting,omitzero"`
	Starts   int       `json:"starts,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// releases lists what could serve, best first.
func (s slot) releases() []Release {
	return slices.Compact(slices.DeleteFunc([]Release{s.Serving, s.Previous, s.Proven}, func(r Release) bool { return r == Release{} }))
}

// Failure is a release that a device has given up on. Only a new rollout makes it try again.
type Failure struct {
	Assigned
	Reason     string `json:"reason"`
	RolledBack bool   `json:"rolled_back,omitempty"`
}

// with returns the state as change leaves one model.
func (s state) with(name string, change func(*slot)) state {
	held := s.Models[name]
	change(&held)
	models := map[string]slot{}
	maps.Copy(models, s.Models)
	models[name] = held
	s.Models = models
	return s
}

func (l *Ledger) change(name string, change func(*slot)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.state.with(name, change)
	if reflect.DeepEqual(next.Models[name], l.state.Models[name]) {
		return nil
	}
	return l.save(next)
}

// Commit records a staged release as the one that serves its model, without a trial.
func (l *Ledger) Commit(a Assigned) error { return l.commit(a, false) }

// Try is Commit for a release that stays on trial until Pass or Reject.
func (l *Ledger) Try(a Assigned) error { return l.commit(a, true) }

func (l *Ledger) commit(a Assigned, onTrial bool) error {
	before := l.snapshot()
	old := before.Models[a.Name]
	// A release that is damaged, or has failed, is no use as a fallback, so it does not displace the previous one.
	usable := old.Serving != a.Release && !old.failed(old.Serving) && l.verify(old.Serving) == nil
	return l.change(a.Name, func(held *slot) {
		if usable {
			if held.Previous = held.Serving; held.Trial == (Assigned{}) {
				held.Proven = held.Serving
			}
		}
		held.Since = max(held.Since, before.Sequence)
		if a.Rollout < 0 {
			held.Since = -a.Rollout
		}
		held.Failures = slices.DeleteFunc(slices.Clone(held.Failures), func(f Failure) bool { return f.Release == a.Release })
		if held.Serving, held.Trial = a.Release, a; !onTrial {
			held.pass()
		}
	})
}

func (s slot) failed(r Release) bool {
	return slices.ContainsFunc(s.Failures, func(f Failure) bool { return f.Release == r })
}

func (s *slot) pass() {
	if s.Starting.Release == s.Serving {
		s.Starting, s.Starts = Assigned{}, 0
	}
	s.Trial, s.Proven = Assigned{}, Release{}
}

// Trials lists the releases on trial.
func (l *Ledger) Trials() (trials []Assigned) {
	models := l.snapshot().Models
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if trial := models[name].Trial; trial != (Assigned{}) {
			trials = append(trials, trial)
		}
	}
	return trials
}

// Pass ends a release's trial, if it is still the one on trial.
func (l *Ledger) Pass(r Release) error {
	return l.change(r.Name, func(held *slot) {
		if held.Trial.Release == r {
			held.pass()
		}
	})
}

// Start notes that a release which has not passed a trial is about to be loaded.
// It returns how many earlier runs did so, and ended without Stop.
func (l *Ledger) Start(a Assigned) (interrupted int, err error) {
	err = l.change(a.Name, func(held *slot) {
		if held.Starting != a {
			held.Starting, held.Starts = a, 0
		}
		interrupted = held.Starts
		held.Starts++
	})
	return interrupted, err
}

// Stop undoes Start for a model: edged is stopping cleanly, or has outlived the attempt.
func (l *Ledger) Stop(name string) error {
	return l.change(name, func(held *slot) { held.Starting, held.Starts = Assigned{}, 0 })
}

// Fallback returns the newest whole release that could serve in r's place.
func (l *Ledger) Fallback(r Release) (Release, bool) {
	held := l.snapshot().Models[r.Name]
	for _, other := range held.releases() {
		if other != r && !held.failed(other) && l.verify(other) == nil {
			return other, true
		}
	}
	return Release{}, false
}

// Reject records a failure. If the release is the one that serves, then instead
// takes its place; that may be the release itself, or none. The ledger acts on
// this even if it cannot write, so that a full disk does not stop a rollback.
func (l *Ledger) Reject(f Failure, instead Release) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = l.state.with(f.Name, func(held *slot) {
		others := slices.DeleteFunc(slices.Clone(held.Failures), func(old Failure) bool { return old.Release == f.Release })
		held.Failures = append(others[max(len(others)+1-keptFailures, 0):], f)
		held.Starting, held.Starts = Assigned{}, 0
		if held.Serving != f.Release {
			return
		}
		held.Serving, held.Previous, held.Trial = instead, Release{}, Assigned{}
		if held.Proven == instead || held.Proven == f.Release || held.Proven == (Release{}) || instead == (Release{}) {
			held.Proven = Release{}
		} else { // its own trial was cut short
			held.Previous, held.Trial = held.Proven, Assigned{Release: instead}
		}
	})
	return l.save(l.state)
}

// Failed returns the record of a release's failure in this rollout, if it has one.
func (l *Ledger) Failed(a Assigned) (Failure, bool) {
	for _, f := range l.snapshot().Models[a.Name].Failures {
		if f.Assigned == a {
			return f, true
		}
	}
	return Failure{}, false
}

// Remove forgets a model's releases, which the store then deletes.
func (l *Ledger) Remove(name string) error {
	since := l.Sequence()
	return l.change(name, func(held *slot) {
		if len(held.releases()) > 0 {
			*held = slot{Since: max(held.Since, since)}
		}
	})
}
