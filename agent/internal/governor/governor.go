// Package governor decides how far down their ladders the models serve.
// It is a pure function of readings and time.
package governor

import (
	"fmt"
	"time"

	"edged/telemetry"
)

const (
	hysteresisC = 5                // how far under the limit counts as cool
	settle      = 5 * time.Second  // a step down gets this long to work before the next
	firstWait   = 5 * time.Second  // of unbroken cool before a step up
	longestWait = 5 * time.Minute  // each relapse doubles the wait, up to this
	relapse     = 60 * time.Second // overheating this soon after a step up
)

// State is the governor's decision and memory. The zero value starts it.
type State struct {
	Step   int    // rungs below the best variant
	Reason string // in plain words

	steppedDown, steppedUp, coolSince time.Time
	wait                              time.Duration
}

// Next returns the state after a reading, which is nil when no sensor answers.
// lowest is the Step of the last rung on the longest ladder.
func (s State) Next(now time.Time, t *telemetry.Temperature, lowest int) State {
	s.Step = min(s.Step, lowest)
	switch {
	case t == nil:
		s.coolSince = time.Time{}
		s.Reason = "no temperature sensor answers, so the variant stays as it is"
	case t.Celsius >= t.LimitC:
		s.coolSince = time.Time{}
		s = s.stepDown(now, lowest)
		s.Reason = fmt.Sprintf("too hot: %.1f °C is at or above the limit of %g °C", t.Celsius, t.LimitC)
	default:
		s = s.stepUp(now, t.Celsius <= t.LimitC-hysteresisC)
		s.Reason = fmt.Sprintf("%.1f °C is below the limit of %g °C", t.Celsius, t.LimitC)
		if s.Step > 0 {
			s.Reason = fmt.Sprintf("cooling: %.1f °C; stepping up takes %s at or below %g °C",
				t.Celsius, s.wait, t.LimitC-hysteresisC)
		}
	}
	return s
}

func (s State) stepDown(now time.Time, lowest int) State {
	if s.Step == lowest || within(now, s.steppedDown, settle) {
		return s
	}
	if within(now, s.steppedUp, relapse) {
		s.wait = min(2*s.wait, longestWait)
	} else if s.Step == 0 || !s.steppedUp.IsZero() {
		s.wait = firstWait
	}
	s.Step++
	s.steppedDown, s.steppedUp = now, time.Time{}
	return s
}

func (s State) stepUp(now time.Time, cool bool) State {
	switch {
	case !cool || s.Step == 0:
		s.coolSince = time.Time{}
	case s.coolSince.IsZero():
		s.coolSince = now
	case now.Sub(s.coolSince) >= s.wait:
		s.Step--
		s.steppedUp, s.coolSince = now, now
	}
	return s
}

func within(now, event time.Time, span time.Duration) bool {
	return !event.IsZero() && now.Sub(event) < span
}
