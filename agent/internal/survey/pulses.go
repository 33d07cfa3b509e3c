package survey

import (
	"context"
	"math"
	"slices"
)

const (
	firstPulse  = 0.2
	pulseGrowth = 3.2
	mostPulses  = 5

	// A board has settled when no sensor moves by more than this in a second.
	settledDriftC = 0.7
	longestSettle = 12.0
)

// measurePulses shows the guard how fast a probe's model heats each sensor.
// Each pulse is only as long as those before it have shown to be safe.
func (w *watched) measurePulses(ctx context.Context, backend string, longest float64) error {
	if len(w.sensors) == 0 {
		return nil
	}
	w.setPaused(true)
	readings := map[*sensor][]point{}
	w.pulsing = backend
	w.onSample = func() {
		for _, s := range w.sensors {
			readings[s] = append(readings[s], s.latest)
		}
	}
	defer func() {
		w.pulsing = ""
		w.onSample = nil
	}()

	// The sensors have yet to show the work of loading the model.
	if err := w.idle(ctx, min(w.now()+lagSeconds, w.deadline)); err != nil {
		return err
	}
	wanted, previous := min(firstPulse, longest), 0.0
	for range mostPulses {
		if err := w.settle(ctx, readings); err != nil {
			return err
		}
		began := w.now()
		if err := w.spell(ctx, began+wanted, func() bool { return false }, func(reply) {}); err != nil {
			return err
		}
		seconds := max(w.now()-began, tick.Seconds())
		if w.now()+lagSeconds > w.deadline {
			return errOutOfTime
		}
		if err := w.idle(ctx, w.now()+lagSeconds); err != nil {
			return err
		}
		for s, points := range readings {
			if s.latest.at > began+seconds { // one that fell silent has shown nothing
				s.learn(backend, s.pulseOf(seconds, points, began))
			}
		}
		if seconds >= longest || seconds < 1.5*previous {
			break
		}
		previous = seconds
		wanted = min(pulseGrowth*seconds, longest)
	}
	return nil
}

// settle waits for the board to stop cooling, which would hide a pulse's rise, and for the guard.
func (w *watched) settle(ctx context.Context, readings map[*sensor][]point) error {
	isSettled := func() bool {
		for _, points := range readings {
			// A late sensor is level for a moment at the last pulse's peak, so one second's drift is not enough.
			if max(driftUntil(points, w.now()), driftUntil(points, w.now()-1)) > settledDriftC {
				return false
			}
		}
		return true
	}
	for until := min(w.now()+longestSettle, w.deadline); w.now() < until && !isSettled(); {
		if err := w.idle(ctx, w.now()+tick.Seconds()/2); err != nil {
			return err
		}
	}
	return w.rest(ctx, w.deadline)
}

// driftUntil is how far the mean of the second before that time lies from the mean of the second before that.
func driftUntil(points []point, at float64) float64 {
	return math.Abs(meanBetween(points, at-1, at) - meanBetween(points, at-2, at-1))
}

func meanBetween(points []point, from, to float64) float64 {
	var values []float64
	for _, p := range points {
		if p.at > from && p.at <= to {
			values = append(values, p.celsius)
		}
	}
	return mean(values)
}

// pulseOf allows for a sensor that is updated so seldom that a whole pulse, and much of its decay, fits between two readings.
func (s *sensor) pulseOf(seconds float64, points []point, began float64) pulse {
	const slowestUpdate, unseenDecay = 1.0, 2.5
	seenC, peakC := riseSince(points, began)
	if s.prompt || seconds >= slowestUpdate {
		return pulse{seconds, peakC, hiddenC}
	}
	return pulse{seconds, max(peakC, unseenDecay*seenC), unseenDecay * hiddenC}
}

// riseSince is the most that the temperature has climbed from any low point, as it was read and at its likely peak.
func riseSince(points []point, since float64) (riseC, peakC float64) {
	const smoothing, seldom, clearRiseC, mostDecay = 0.5, 0.3, 1.5, 4
	lowest, peak := math.Inf(1), 0
	for i, p := range points {
		if p.at < since-tick.Seconds() {
			continue
		}
		lowest = min(lowest, meanBetween(points, p.at-smoothing, p.at))
		if p.celsius-lowest > riseC {
			riseC, peak = p.celsius-lowest, i
		}
	}
	// A sensor that is updated seldom misses a sharp peak, by as much as the heat then decays in one update.
	for _, next := range points[peak:] {
		fall := points[peak].celsius - next.celsius
		if fall <= 0 {
			continue
		}
		if riseC >= clearRiseC && next.at-points[peak].at >= seldom {
			return riseC, riseC / max(1-fall/riseC, 1.0/mostDecay)
		}
		break
	}
	return riseC, riseC
}

// learn adds a pulse, and drops any earlier one that it shows to have promised too little.
func (s *sensor) learn(backend string, latest pulse) {
	kept := slices.DeleteFunc(s.pulses[backend], func(p pulse) bool { return boundBy([]pulse{p}, latest.seconds) < latest.riseC })
	s.pulses[backend] = append(kept, latest)
}
