package thermal

import (
	"fmt"
	"math"
	"time"

	"edged/agent/governor"
)

// ungoverned always serves the best variant.
type ungoverned struct{}

func (ungoverned) Step(_ time.Duration, r governor.Reading) governor.Decision {
	return governor.Decision{Models: make([]governor.Choice, len(r.Models)), Duty: 1}
}

// turnTaker is the governor with step_up_every set, so that it never mixes variants.
type turnTaker struct{ governor.Policy }

func (t *turnTaker) Step(now time.Duration, r governor.Reading) governor.Decision {
	r.Cycle = governor.Cycle
	return t.Policy.Step(now, r)
}

// tuning is the settings of a threshold.
type tuning struct {
	below, hysteresis float64 // °C under the limit for a step down, and under that for a step up
	settle            float64 // seconds before a further step down
	smoothing         float64 // the weight of each new reading
}

func (t tuning) String() string {
	return fmt.Sprintf("down %g °C under the limit and again every %g s, up %g °C lower, smoothing %g", t.below, t.settle, t.hysteresis, t.smoothing)
}

// threshold steps down when the board is hot and up when it has cooled, lowest priority first.
// Like the governor, it steps up at most once in a cycle.
type threshold struct {
	tuning
	celsius  float64
	down, up float64 // when it last did
	choices  []governor.Choice
}

func newThreshold(t tuning) *threshold {
	return &threshold{tuning: t, down: math.Inf(-1), up: math.Inf(-1)}
}

func (t *threshold) Step(at time.Duration, r governor.Reading) governor.Decision {
	if t.choices == nil {
		t.celsius, t.choices = r.Celsius, make([]governor.Choice, len(r.Models))
	}
	t.celsius += t.smoothing * (r.Celsius - t.celsius)
	switch now := at.Seconds(); {
	case t.celsius >= r.LimitC-t.below && now-t.down >= t.settle:
		if t.move(r.Models, 1) {
			t.down = now
		}
	case t.celsius <= r.LimitC-t.below-t.hysteresis && now-t.up >= governor.Cycle.Seconds():
		if t.move(r.Models, -1) {
			t.up = now
		}
	}
	return governor.Decision{Models: t.choices, Duty: 1}
}

// move keeps the models within a rung of each other, which suits ladders whose first step costs least.
func (t *threshold) move(models []governor.Load, by int) bool {
	chosen := -1
	rank := func(m int) int { return by * (1000*t.choices[m].Variant + models[m].Priority) }
	for m := range models {
		if to := t.choices[m].Variant + by; to >= 0 && to < len(models[m].Variants) && (chosen < 0 || rank(m) < rank(chosen)) {
			chosen = m
		}
	}
	if chosen >= 0 {
		t.choices[chosen].Variant += by
	}
	return chosen >= 0
}
