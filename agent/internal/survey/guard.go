package survey

import (
	"math"
	"slices"

	"edged/telemetry"
)

const (
	// lagSeconds is the most by which a sensor is assumed to trail the heat.
	lagSeconds = 3.0
	// unknownRate is how fast, in °C a second, a board is assumed to heat until pulses of load have shown how fast it does.
	unknownRate = 30.0
	// A back end that has had no pulse is also assumed to heat this many times as fast as any that has.
	otherBackend = 2.0
	// A sensor that changes twice within this many seconds is updated often enough to show a short pulse's peak.
	promptSeconds = 0.3
	// hiddenC is what a coarse sensor may hide of a pulse's rise.
	hiddenC = 1.0
	// longestPulse covers a load until its own slope can be seen.
	longestPulse = lagSeconds + slopeSeconds + 1
	slopeSeconds = 2.0
	// leastSlope, in °C a second, makes the guard stop a load under which a sensor has frozen.
	leastSlope = 0.3
	// A reading that has not changed is believed again after this much rest, by when a lost sensor has fallen silent.
	settledSeconds = 4.0
	keptSeconds    = 10.0
	lostAfter      = 1.0

	// With no sensor that moves, work takes at most blindWork seconds of any blindWindow.
	blindWork, blindWindow = 10.0, 15.0
)

// guard says whether work may go on. It has no clock: times are seconds from the start of the report.
//
// A board under load heats fastest at first. So what a short pulse added bounds what any later work adds, and
// the slope that a steady load has shown bounds the rise that a late sensor has yet to show.
type guard struct {
	marginC float64
	work    timeline
	// steadySince is when the work last started or changed its nature.
	steadySince float64
	sensors     map[string]*sensor
	// movedAt is when any sensor's reading last changed.
	movedAt float64
	// pulsing names the back end whose pulses are being measured, if any.
	pulsing   string
	throttled bool
}

type point struct{ at, celsius float64 }

// pulse is a rise that was seen, and what the sensor may have hidden beside it.
type pulse struct{ seconds, riseC, hiddenC float64 }

type sensor struct {
	limitC float64
	latest point
	// changes are the recent readings that differed from the one before, since a repeated one may be stale.
	changes []point
	// changedAt is when the latest of those came, or zero.
	changedAt float64
	// prompt reports that the sensor has shown that it is updated often.
	prompt bool
	// setAside reports that the daemon would not go by this sensor now, since it is stuck or on the case.
	setAside bool
	// nearest reports that the daemon would go by this sensor, as of its latest reading.
	nearest bool
	pulses  map[string][]pulse // by back end
}

func newGuard(marginC float64) *guard {
	return &guard{marginC: marginC, sensors: map[string]*sensor{}}
}

func (g *guard) setWorking(now float64, working bool) {
	g.work.set(now, working)
	g.steadySince = now
}

// observe takes one sensor's reading.
func (g *guard) observe(now float64, t telemetry.Temperature, nearest, setAside bool) {
	s := g.sensors[t.Sensor]
	if s == nil {
		s = &sensor{latest: point{now, t.Celsius}, pulses: map[string][]pulse{}}
		g.sensors[t.Sensor] = s
	}
	changed := t.Celsius != s.latest.celsius
	if changed {
		s.prompt = s.prompt || s.changedAt > 0 && now-s.changedAt <= promptSeconds
		s.changedAt = now
		g.movedAt = now
	}
	s.latest = point{now, t.Celsius}
	s.limitC = t.LimitC
	s.setAside = setAside
	s.nearest = nearest
	if changed || s.changedAt == 0 || g.work.between(now-settledSeconds, now) == 0 {
		s.changes = append(s.changes, s.latest)
	}
	for len(s.changes) > 2 && s.changes[1].at < s.changes[len(s.changes)-1].at-keptSeconds {
		s.changes = s.changes[1:]
	}
}

// permits reports whether that many more seconds of work keep every sensor short of its limit.
func (g *guard) permits(now, seconds float64) bool {
	if g.throttled || g.hasLostSensor(now) {
		return false
	}
	if g.isBlind(now) && g.work.between(now+seconds-blindWindow, now)+seconds > blindWork {
		return false
	}
	for _, s := range g.sensors {
		if !s.setAside && !s.isSilent(now) && g.worstCase(s, now, seconds) >= s.limitC-g.marginC {
			return false
		}
	}
	return true
}

func (s *sensor) isSilent(now float64) bool { return now-s.latest.at > lostAfter }

// hasLostSensor reports that the sensor which was nearest its limit no longer answers.
func (g *guard) hasLostSensor(now float64) bool {
	for _, s := range g.sensors {
		if s.nearest && s.isSilent(now) {
			return true
		}
	}
	return false
}

// unanswered returns the seconds of work since any sensor's reading last changed.
func (g *guard) unanswered(now float64) float64 { return g.work.between(g.movedAt, now) }

// isBlind reports that there is no sensor, or none that follows the work.
func (g *guard) isBlind(now float64) bool { return g.movedAt == 0 || g.unanswered(now) > blindWork }

// worstCase is the hottest that a sensor could truly be after that many more seconds of work.
func (g *guard) worstCase(s *sensor, now, seconds float64) float64 {
	worst := math.Inf(1)
	for _, p := range s.changes {
		worst = min(worst, p.celsius+g.mostRise(s, g.work.between(p.at-lagSeconds, now)+seconds))
	}
	last := s.changes[len(s.changes)-1]
	for _, p := range slices.Backward(s.changes) {
		if last.at-p.at < slopeSeconds {
			continue
		}
		if g.work.isOn() && p.at-lagSeconds >= g.steadySince {
			slope := max((last.celsius-p.celsius)/(last.at-p.at), leastSlope)
			worst = min(worst, last.celsius+slope*(now-last.at+lagSeconds+seconds))
		}
		break
	}
	return max(worst, s.latest.celsius)
}

// mostRise bounds what that many seconds of work add, on whichever back end heats the sensor most.
func (g *guard) mostRise(s *sensor, seconds float64) (most float64) {
	if own := s.pulses[g.pulsing]; len(own) > 0 {
		return boundBy(own, seconds)
	}
	for _, pulses := range s.pulses {
		most = max(most, boundBy(pulses, seconds))
	}
	if g.pulsing != "" || len(s.pulses) == 0 {
		return max(unknownRate*seconds, otherBackend*most)
	}
	return most
}

func boundBy(pulses []pulse, seconds float64) float64 {
	bound := math.Inf(1)
	for _, p := range pulses {
		bound = min(bound, (p.riseC+p.hiddenC)*max(seconds/p.seconds, 1))
	}
	return bound
}

// timeline is the times at which work started and stopped, in turn.
type timeline []float64

func (t timeline) isOn() bool { return len(t)%2 == 1 }

func (t *timeline) set(now float64, on bool) {
	if on != t.isOn() {
		*t = append(*t, now)
	}
}

// between returns the seconds of work from one time to another.
func (t timeline) between(from, to float64) (seconds float64) {
	first, _ := slices.BinarySearch(t, from)
	for i := first - first%2; i < len(t) && t[i] < to; i += 2 {
		end := to
		if i+1 < len(t) {
			end = min(t[i+1], to)
		}
		seconds += max(end-max(t[i], from), 0)
	}
	return seconds
}
