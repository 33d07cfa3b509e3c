// Package gate judges whether a change has made its canaries worse.
//
// Each canary is compared with its own earlier figures, which cancels its hardware and its load,
// less the drift of like devices that were not changed, which cancels the weather and the time of day.
// A gate fails only when enough canaries are past its limit that no single device, and no
// share that the unchanged devices also show, accounts for it.
package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"edged/fleet/internal/api"
	"edged/internal/stats"
)

const (
	// A class with fewer unchanged devices than this borrows the drift of all of them.
	leastControls = 3
	// A group of one class is judged by itself from this size.
	leastGroup = 2
	// How unlikely the canaries' share must be, given the share of the others.
	significance = 0.01
	// A device's temperature wanders this far by itself, and this far when no unchanged device shows the weather.
	wanderC, blindWanderC = 3, 10
)

// Subject is one device's figures before a wave and since.
type Subject struct {
	Class         string // of hardware
	LimitC        *float64
	Before, After Figures
}

// Judge returns a finding for each measure whose gate is on.
func Judge(limits Limits, canaries, controls []Subject) (findings []api.Finding) {
	for _, m := range measures {
		if limit, on := limits[m.gate]; on {
			findings = append(findings, m.judge(limit, canaries, controls))
		}
	}
	return findings
}

// reading is a Subject under one measure.
type reading struct {
	class         string
	before, after estimate
	worse         bool
	brink         bool // the weather alone could have taken it to its limit
}

// warming is how much hotter than before a device might be without the change.
func warming(controls []Subject) float64 {
	heat := measure{estimate: temperature}.read(controls, 0)
	if len(heat) == 0 {
		return blindWanderC
	}
	return wanderC + max(median(heat, func(r reading) float64 { return r.after.value - r.before.value }), 0)
}

func (m measure) read(subjects []Subject, warmingC float64) (readings []reading) {
	for _, s := range subjects {
		before, hadData := m.estimate(s.Before)
		after, hasData := m.estimate(s.After)
		if hasData && (hadData || m.fromZero) {
			brink := s.Before.FallbackMs > 0 || s.LimitC != nil && s.Before.TemperatureC != nil && *s.Before.TemperatureC+warmingC >= *s.LimitC
			readings = append(readings, reading{class: s.Class, before: before, after: after, brink: brink && m.tips})
		}
	}
	return readings
}

// rise is a ratio's logarithm for a relative measure, and otherwise a difference.
func (m measure) rise(from, to float64) float64 {
	if m.relative {
		return math.Log(to / from)
	}
	return to - from
}

func only(readings []reading, keep func(reading) bool) []reading {
	return slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return !keep(r) })
}

func ofClass(readings []reading, class string) []reading {
	return only(readings, func(r reading) bool { return r.class == class })
}

func worse(readings []reading) []reading {
	return only(readings, func(r reading) bool { return r.worse })
}

// blamed reports whether the change accounts for the canaries that are worse. Those on the brink
// tip over at the least warmth, so they count only against others on the brink, and only beyond doubt.
func blamed(canaries, controls []reading) bool {
	onBrink := func(r reading) bool { return r.brink }
	tipping, others := only(canaries, onBrink), only(controls, onBrink)
	tipped := len(worse(tipping))
	if len(others) >= leastControls && numerous(tipped, len(tipping)) && chance(tipped, len(tipping), len(worse(others)), len(others)) < significance/10 {
		return true
	}
	return StandsOut(len(worse(canaries))-tipped, len(canaries), len(worse(controls))-len(worse(others)), len(controls)-len(others))
}

func like(controls []reading, class string) []reading {
	if same := ofClass(controls, class); len(same) >= leastControls {
		return same
	}
	return controls
}

func (m measure) judge(limit float64, canarySubjects, controlSubjects []Subject) api.Finding {
	warmingC := warming(controlSubjects)
	canaries, controls := m.read(canarySubjects, warmingC), m.read(controlSubjects, warmingC)
	allowed := limit
	if m.relative {
		allowed = m.rise(100, 100+limit)
	}
	if len(controls) == 0 && m.followsWeather {
		allowed *= 2
	}
	for _, group := range [][]reading{canaries, controls} {
		for i, r := range group {
			drift := median(like(controls, r.class), func(c reading) float64 { return m.rise(c.before.value, c.after.value) })
			// However much the others improve, a canary that is no worse than it was does not fail.
			group[i].worse = m.rise(r.before.high, r.after.low) > allowed+max(drift, -allowed/2)
		}
	}
	finding := m.sumUp(limit, canaries, controls, "")
	classes := map[string]bool{}
	for _, r := range canaries {
		classes[r.class] = true
	}
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		if group := ofClass(canaries, class); finding.Verdict != api.Failed && len(group) >= leastGroup {
			if own := m.sumUp(limit, group, like(controls, class), " on "+class); own.Verdict == api.Failed {
				finding = own
			}
		}
	}
	return finding
}

func (m measure) sumUp(limit float64, canaries, controls []reading, where string) api.Finding {
	f := api.Finding{Gate: m.gate, Measure: m.name, Verdict: api.Passed, Unit: m.unit, Worse: len(worse(canaries)), Judged: len(canaries),
		Limit: strings.Replace(fmt.Sprintf("+%g%s", limit, units[m.gate]), "+1 points", "+1 point", 1)}
	if len(canaries) == 0 {
		f.Verdict = api.NoData
		return f
	}
	shown := canaries
	if blamed(canaries, controls) {
		f.Verdict, shown = api.Failed, worse(canaries)
	}
	typical := m.middle(shown)
	peers := like(controls, typical.class)
	if f.Canaries = typical.change(); len(peers) > 0 {
		f.Controls = m.middle(peers).change()
	}
	if f.Verdict == api.Failed {
		f.Reason = fmt.Sprintf("%s rose on %d of %d canaries%s, typically %s", m.name, f.Worse, f.Judged, where, m.phrase(f.Canaries))
		if f.Controls != nil {
			f.Reason += ", while like devices without the change went " + m.phrase(f.Controls)
		}
		f.Reason += fmt.Sprintf("; the %s gate allows %s", m.gate, f.Limit)
	}
	return f
}

// middle returns the device whose figure rose by the median amount.
func (m measure) middle(group []reading) reading {
	return slices.SortedFunc(slices.Values(group), func(a, b reading) int {
		return cmp.Compare(m.rise(a.before.value, a.after.value), m.rise(b.before.value, b.after.value))
	})[len(group)/2]
}

func (r reading) change() *api.Change {
	return &api.Change{Before: r.before.value, After: r.after.value}
}

func (m measure) phrase(c *api.Change) string {
	return fmt.Sprintf("from %s to %s%s", api.Figure(c.Before), api.Figure(c.After), m.unit)
}

func median(group []reading, of func(reading) float64) float64 {
	values := make([]float64, len(group))
	for i, r := range group {
		values[i] = of(r)
	}
	return stats.Median(values)
}

// StandsOut reports whether trouble on so many of the canaries is the change's doing,
// given how many of the unchanged devices have the same trouble.
func StandsOut(troubled, canaries, troubledControls, controls int) bool {
	return numerous(troubled, canaries) && (troubledControls == 0 || chance(troubled, canaries, troubledControls, controls) < significance)
}

// numerous asks for a third of the canaries, and for two unless there is only one.
func numerous(troubled, canaries int) bool {
	return troubled > 0 && troubled >= min(2, canaries) && 3*troubled >= canaries
}

// chance is that of at least so much trouble, if the canaries were no different from the rest.
func chance(troubled, canaries, troubledControls, controls int) (sum float64) {
	p := (float64(min(troubledControls, controls)) + 0.5) / float64(controls+1)
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for k := troubled; k <= canaries; k++ {
		sum += math.Exp(logFactorial(canaries) - logFactorial(k) - logFactorial(canaries-k) + float64(k)*math.Log(p) + float64(canaries-k)*math.Log(1-p))
	}
	return sum
}
