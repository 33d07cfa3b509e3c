package gate

import (
	"maps"
	"math"
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/stats"
)

const (
	// A class with fewer unchanged devices than this borrows the drift of all of them.
	leastControls = 3
	// A group of one class is judged by itself from this size.
	leastGroup = 2
	// A lone canary is clear of the p99 gate once less than about this share of its requests can be past the limit.
	loneTail = 0.03
)

// reading is a Subject under one measure.
type reading struct {
	Subject
	variant       string // the lighter one that it is compared on, if any
	before, after estimate
	// allowed is how far it may rise, with the drift of the controls.
	allowed float64
	worse   bool
	// excess is how many times the limit it has surely risen by.
	excess float64
	// brink reports that the weather alone could have taken it to its limit.
	brink bool
	// masked reports that it could hardly have failed, so that it is no evidence for a pass.
	masked bool
	// warmingC is how far it has warmed since the change, beyond the controls, and mayWarmC how far it may in the end.
	warmingC, mayWarmC float64
}

func (m measure) judge(limit float64, look Look, canarySubjects, controlSubjects []Subject) Outcome {
	if m.bursts && look.MayEndEarly && len(canarySubjects) == 1 && len(controlSubjects) == 0 {
		// No other device shows what a lone one's other programs do to it, so only a steady tail counts.
		lone := canarySubjects[0]
		lone.After.Latency = withoutBursts(lone.After)
		canarySubjects = []Subject{lone}
		m.clear = fewSlow(1 - loneTail)
	}
	weatherC := weather(controlSubjects)
	if m.followsWeather {
		controlSubjects = only(controlSubjects, Subject.showsWeather)
	}
	canaries, expected := m.read(canarySubjects, weatherC)
	controls, _ := m.read(controlSubjects, weatherC)
	m.compare(limit, look, canaries, controls)
	m.compare(limit, look, controls, controls)
	m.mask(limit, canaries, controls)

	outcome := m.sumUp(limit, canaries, controls, len(canarySubjects), "")
	for _, class := range classesOf(canaries) {
		group := ofClass(canaries, class)
		if outcome.Verdict == api.Failed || len(group) < leastGroup {
			continue
		}
		if own := m.sumUp(limit, group, like(controls, class), len(group), " on "+class); own.Verdict == api.Failed {
			outcome = own
		}
	}
	switch {
	case outcome.Verdict == api.Failed && look.Interim && !m.overwhelming(outcome, look):
		outcome.Verdict = api.Undecided
		outcome.Reason = ""
		outcome.Awaits = "a longer look at " + m.name
	case m.undecided(look, canaries, expected), len(expected) > 0 && !speakForAll(outcome.Judged, canarySubjects):
		outcome.Awaits = m.awaits
	}
	if m.steppedDown && outcome.Verdict != api.Failed && (len(canaries) == 0 || speakForAll(len(only(canarySubjects, Subject.timesBest)), canarySubjects)) {
		outcome.Finding = api.Finding{} // it has nothing to add to the row of the best variant
	}
	return outcome
}

// overwhelming reports whether a failure is too large to need a longer look. A release may start on a lighter variant, so time on those never is.
func (m measure) overwhelming(failure Outcome, look Look) bool {
	const nearlyAll = 0.9
	most := MostStrength * float64(failure.Worse) * (1 - m.discount)
	return !m.tips && look.Elapsed >= LeastSoak && failure.Strength >= nearlyAll*most
}

// read returns the devices that have figures on both sides of the change, and those that are expected to get them.
func (m measure) read(subjects []Subject, weatherC float64) (readings, expected []reading) {
	for _, s := range subjects {
		r := reading{Subject: s, brink: m.tips && s.onBrink(weatherC)}
		if m.steppedDown && s.timesBest() || m.followsWeather && s.wasWarming() {
			continue
		}
		if m.steppedDown {
			r.variant = s.sharedVariant()
			r.Before.Latency = s.Before.Lighter[r.variant]
			r.After.Latency = s.After.Lighter[r.variant]
		}
		var hadData, hasData bool
		r.before, hadData = m.estimate(r.Before)
		r.after, hasData = m.estimate(r.After)
		if hasData && (hadData || m.fromZero) {
			readings = append(readings, r)
		} else if m.expects != nil && m.expects(s) {
			expected = append(expected, r)
		}
	}
	return readings, expected
}

// compare marks the devices of a group that have risen by more than the limit, beyond the drift of the controls.
func (m measure) compare(limit float64, look Look, group, controls []reading) {
	allowed := limit
	if m.relative {
		allowed = m.rise(100, 100+limit)
	}
	mayWarmC := defaults[Temperature]
	if m.followsWeather {
		mayWarmC = limit
	}
	if len(controls) == 0 {
		mayWarmC *= 2
	}
	if m.followsWeather {
		allowed = mayWarmC
	}
	// A limit of nothing gives no scale for the excess, so that is then counted in the measure's own unit.
	scale := allowed
	if allowed == 0 {
		scale = 1
	}
	for i := range group {
		r := &group[i]
		peers := like(controls, r.Class)
		// However much the others improve, a canary that is no worse than it was does not fail.
		drift := max(median(peers, m.change), -allowed/2)
		if len(peers) < leastControls { // one or two may have improved by chance
			drift = max(drift, 0)
		}
		if m.followsWeather && len(controls) == 0 && look.MayEndEarly {
			drift = r.unseenWeatherC()
		}
		sure := m.rise(r.before.high, r.after.low)
		r.allowed = allowed + drift
		r.worse = sure > r.allowed
		r.excess = max((sure-drift)/scale, 1)
		r.mayWarmC = mayWarmC
		r.warmingC = r.warmed() - median(peers, reading.warmed)
	}
}

// mask marks the canaries that the governor keeps from showing a change.
func (m measure) mask(limit float64, canaries, controls []reading) {
	comparable := len(only(controls, onBrink)) >= leastControls
	for i := range canaries {
		r := &canaries[i]
		switch {
		case m.tips:
			r.masked = r.before.value+limit >= 100 || r.brink && !comparable
		case m.followsWeather:
			r.masked = 2*r.Before.FallbackMs > r.Before.ServingMs && !r.worse
		}
	}
}

// rise is a ratio's logarithm for a relative measure, and otherwise a difference.
func (m measure) rise(from, to float64) float64 {
	if m.relative {
		return math.Log(to / from)
	}
	return to - from
}

func (m measure) change(r reading) float64 { return m.rise(r.before.value, r.after.value) }

// blamed reports whether the change accounts for the canaries that are worse, in a wave of so many.
func (m measure) blamed(canaries, controls []reading, wave int) bool {
	if m.tips {
		return blamedForTipping(canaries, controls)
	}
	judged := len(only(canaries, unmasked))
	// Leaving devices out must not let one of many decide for them all.
	if m.steppedDown && wave > leastGroup || judged < len(canaries) {
		judged = max(judged, leastGroup)
	}
	return StandsOut(len(worse(canaries)), judged, len(worse(controls)), len(controls))
}

// blamedForTipping counts canaries on the brink only against others on the brink, and only beyond doubt, since they tip over at the least warmth.
func blamedForTipping(canaries, controls []reading) bool {
	tipping, others := only(canaries, onBrink), only(controls, onBrink)
	tipped := len(worse(tipping))
	if len(others) >= leastControls && numerous(tipped, len(tipping)) && chance(tipped, len(tipping), len(worse(others)), len(others)) < significance/10 {
		return true
	}
	return StandsOut(len(worse(canaries))-tipped, len(canaries), len(worse(controls))-len(worse(others)), len(controls)-len(others))
}

func onBrink(r reading) bool  { return r.brink }
func unmasked(r reading) bool { return !r.masked }

func worse(readings []reading) []reading {
	return only(readings, func(r reading) bool { return r.worse })
}

func ofClass(readings []reading, class string) []reading {
	return only(readings, func(r reading) bool { return r.Class == class })
}

func classesOf(readings []reading) []string {
	classes := map[string]bool{}
	for _, r := range readings {
		classes[r.Class] = true
	}
	return slices.Sorted(maps.Keys(classes))
}

func like(controls []reading, class string) []reading {
	if same := ofClass(controls, class); len(same) >= leastControls {
		return same
	}
	return controls
}

func median(group []reading, of func(reading) float64) float64 {
	values := make([]float64, len(group))
	for i, r := range group {
		values[i] = of(r)
	}
	return stats.Median(values)
}
