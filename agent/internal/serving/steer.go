package serving

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/agent/governor"
)

// Steer shows decide the models' work since the last call, and carries out its decision.
func (r *Registry) Steer(decide func([]governor.Load) governor.Decision) {
	r.mu.Lock()
	var releases []*release
	var loads []governor.Load
	for _, name := range slices.Sorted(maps.Keys(r.releases)) {
		releases = append(releases, r.releases[name])
		loads = append(loads, r.releases[name].takeLoad(r.pin(name)))
	}
	r.mu.Unlock()

	decision := decide(loads)
	r.device.Steer(decision)
	for i, choice := range decision.Models {
		releases[i].choice.Store(&choice)
		if choice.First != loads[i].First {
			r.resize(releases[i], choice.First)
		}
	}
	r.mu.Lock()
	r.hot = decision.Hot
	r.mu.Unlock()
	if len(decision.Events) > 0 {
		r.changed()
	}
}

// WorkerPIDs lists the processes whose work the loads account for.
func (r *Registry) WorkerPIDs() (pids []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, release := range r.releases {
		pids = append(pids, release.workers.State().PID)
	}
	return pids
}

// Asked delivers once a request or a pin has arrived, so that a governor at rest need not poll for one.
func (r *Registry) Asked() <-chan struct{} { return r.asked }

func (r *release) takeLoad(pin string) governor.Load {
	busy, state := r.scheduler.TakeBusy(), r.workers.State()
	pending := r.scheduler.Pending()
	r.mu.Lock()
	defer r.mu.Unlock()
	load := r.recent
	r.recent = governor.Load{}
	load.Name = r.Name
	load.Release = r.id
	load.Priority = r.Priority
	load.Budget = r.LatencyBudget
	load.First = r.skipped + state.First
	load.Pin = pin
	load.Sticky = r.Chat != nil
	load.Interim = state.Interim
	load.Pending = pending
	for i, v := range r.ladder.Variants {
		rung := &r.rungs[i]
		variant := governor.Variant{Name: v.Name, Quality: v.Quality, Bytes: uint64(r.memory[i].Peak() - r.memory[i].Overhead), Answered: rung.answered, Took: rung.took}
		variant.Busy = busy[i]
		rung.answered = 0
		rung.took = 0
		if i >= r.skipped {
			variant.WarmUp = state.Variants[i-r.skipped].WarmUp()
			variant.Backend = state.Variants[i-r.skipped].Placement().Backend
		}
		load.Variants = append(load.Variants, variant)
	}
	return load
}

// inherit picks the variant for the moment before the governor sees a new release.
func (r *release) inherit(old *release, hot bool) {
	var choice governor.Choice
	if last := len(r.rungs) - 1; old != nil {
		before := old.choice.Load()
		choice.Variant = min(before.Variant, last)
		choice.Cause = before.Cause
		choice.Reason = before.Reason
	} else if hot && last > 0 {
		choice.Variant = last
		choice.Cause = governor.Heat
		choice.Reason = "the board is hot"
	}
	r.choice.Store(&choice)
}

// serving is the variant for an ordinary request, numbered in the whole ladder. A pin acts at once.
func (r *release) serving(pin string) (variant int, pinned bool) {
	first := r.first()
	variant = r.index(pin)
	if variant >= first {
		return variant, true
	}
	return max(r.choice.Load().Variant, first), false
}

// arriving is the variant for the next request, which differs from serving's while the governor mixes two.
func (r *release) arriving(pin string) (variant int, pinned bool) {
	r.mu.Lock()
	earlier := r.recent.Arrived
	r.recent.Arrived++
	r.mu.Unlock()
	if variant, pinned = r.serving(pin); pinned {
		return variant, true
	}
	return max(r.choice.Load().For(earlier), r.first()), false
}

// dismiss takes back the arrival of a request that no variant takes, so that it costs no other its better variant.
func (r *release) dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent.Arrived = max(r.recent.Arrived-1, 0)
}

// pin needs the lock. An operator on the device overrules the fleet.
func (r *Registry) pin(name string) string {
	if variant, ok := r.pins[name]; ok {
		return variant
	}
	return r.fleetPins[name]
}

// Pin holds a model on a variant, through updates, until the daemon stops. An empty variant ends the pin.
func (r *Registry) Pin(name, variant string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch release := r.releases[name]; {
	case release == nil && (variant != "" || r.pins[name] == ""):
		return fmt.Errorf("%w %.80q: 'edged status' lists the models", ErrNotFound, name)
	case variant == "":
		delete(r.pins, name)
	case release.index(variant) < 0:
		return BadInput("%s has no variant %.80q: its variants are %s", name, variant, strings.Join(release.variantNames(), ", "))
	default:
		r.pins[name] = variant
	}
	r.wake()
	return nil
}

// SetFleetPins replaces the controller's pins, which may name models that have yet to arrive.
func (r *Registry) SetFleetPins(pins map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fleetPins = maps.Clone(pins)
	r.wake()
}

func (r *Registry) wake() {
	select {
	case r.asked <- struct{}{}:
	default:
	}
}
