package governor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	lastRateMemory, rateMemory, longRateMemory = 0.5, 3.0, 60.0 // seconds
	usualRateMemory, peakRateMemory            = 600.0, 900.0
	// A variant that has just taken over is measured alone this many times. After that a
	// change in its latency is put down to the board, and so applies to the whole ladder.
	settlingSteps = 6
	// One stall moves an estimate no more than a run this many times slower would.
	outlier = 2.0
	// The latency assumed of a ladder that has never run, so that its steps can be compared.
	untriedLatency = 0.01
)

// model is what the governor has learned and decided about one release.
type model struct {
	Load
	rungs              []rung
	rate, longRate     float64 // requests a second
	lastRate, peakRate float64
	usualRate, age     float64 // over many bursts, so that prices keep their scale through them

	budget   budget
	keep     int   // the best variant that memory allows
	top      int   // the best that everything but heat allows
	topCause Cause // why top is not 0
	pinned   bool

	cooled                 int // the best that heat allows
	steppedUp, steppedDown float64
	heatReason             string

	mix    mix
	choice Choice
}

type rung struct {
	worth    float64 // 1 for the best and 0 for the lightest, times the priority
	measured float64 // its latency when it last ran; zero until that is known
	slowdown float64 // of the board since then
	streak   int     // of steps in which it ran
	slot     int     // of its heat in the estimator, or noSlot
}

// latency follows a board that has become faster, but not one that has become slower:
// a variant thought too slow is never run, so that mistake would never be corrected.
func (r rung) latency() float64 { return r.measured * min(r.slowdown, 1) }

func newModel(l Load) *model {
	m := &model{rungs: make([]rung, len(l.Variants)), steppedUp: math.Inf(-1), steppedDown: math.Inf(-1)}
	last := len(l.Variants) - 1
	span := l.Variants[0].Quality - l.Variants[last].Quality
	for i, v := range l.Variants {
		worth := float64(last-i) / float64(max(last, 1))
		if span > 0 {
			worth = (v.Quality - l.Variants[last].Quality) / span
		}
		m.rungs[i] = rung{worth: worth * float64(max(l.Priority, 1)), measured: v.WarmUp.Seconds(), slowdown: 1, slot: noSlot}
	}
	return m
}

func (p *Policy) observeModels(elapsed float64) {
	before := p.models
	p.models = make([]*model, len(p.reading.Models))
	for i, l := range p.reading.Models {
		var m *model
		if at := slices.IndexFunc(before, func(m *model) bool { return m.Name == l.Name }); at >= 0 {
			m = before[at]
		}
		if old := m; old == nil || old.Release != l.Release || len(old.rungs) != len(l.Variants) {
			if m = newModel(l); old != nil { // an update changes neither the demand nor the heat
				m.rate, m.longRate, m.usualRate, m.age = old.rate, old.longRate, old.usualRate, old.age
				m.cooled, m.heatReason = min(old.cooled, len(m.rungs)-1), old.heatReason
				m.choice.Variant, m.choice.Cause = min(old.choice.Variant, len(m.rungs)-1), old.choice.Cause
			}
		}
		m.observe(l, elapsed)
		p.models[i] = m
	}
	for _, old := range before {
		if !slices.Contains(p.models, old) {
			for _, r := range old.rungs {
				p.heat.board.free(r.slot)
			}
		}
	}
}

func (m *model) observe(l Load, elapsed float64) {
	m.Load = l
	follow := func(rate *float64, memory float64) {
		*rate += (float64(l.Arrived) - *rate*elapsed) / max(memory, elapsed)
	}
	follow(&m.lastRate, lastRateMemory)
	follow(&m.rate, rateMemory)
	follow(&m.longRate, longRateMemory)
	m.age += elapsed
	follow(&m.usualRate, min(m.age, usualRateMemory))
	m.peakRate = max(m.rate, m.peakRate*(1-min(elapsed/peakRateMemory, 1)))

	ran := 0
	for _, v := range l.Variants {
		ran += min(v.Answered, 1)
	}
	for i, v := range l.Variants {
		r := &m.rungs[i]
		if v.Answered == 0 || v.Took <= 0 {
			r.measured = cmp.Or(r.measured, v.WarmUp.Seconds())
			if ran > 0 {
				r.streak = 0
			}
			continue
		}
		seen := v.Took.Seconds() / float64(v.Answered)
		before := cmp.Or(r.latency(), seen)
		change, settling := min(seen/before, outlier), r.streak < settlingSteps
		if settling {
			change = 1 + 0.5*(change-1)
		} else {
			change = 1 + 0.15*(change-1)
		}
		for j := range m.rungs {
			if !settling && ran == 1 {
				m.rungs[j].slowdown *= change
			}
		}
		r.measured, r.slowdown, r.streak = before*change, 1, r.streak+1
	}
}

// latency guesses that a variant never run takes half as long as the one above it.
func (m *model) latency(variant int) float64 {
	for distance := range m.rungs {
		if above := variant - distance; above >= 0 && m.rungs[above].latency() > 0 {
			return math.Ldexp(m.rungs[above].latency(), -distance)
		}
		if below := variant + distance; below < len(m.rungs) && m.rungs[below].latency() > 0 {
			return math.Ldexp(m.rungs[below].latency(), distance)
		}
	}
	return math.Ldexp(untriedLatency, -variant)
}

// demand is the rate to plan the next seconds for. It believes a burst at once.
func (m *model) demand() float64 {
	if m.lastRate > 1.5*m.rate {
		return m.lastRate
	}
	return m.rate
}

func (m *model) last() int { return len(m.rungs) - 1 }

func (m *model) variant() int {
	if m.pinned {
		return m.top
	}
	return max(m.top, m.cooled)
}

func (m *model) pin() int {
	return slices.IndexFunc(m.Variants, func(v Variant) bool { return v.Name == m.Pin && m.Pin != "" })
}

// bound applies everything but heat.
func (m *model) bound(p *Policy) {
	m.top, m.topCause = 0, Best
	limit := func(variant int, cause Cause) {
		if variant > m.top {
			m.top, m.topCause = variant, cause
		}
	}
	limit(max(m.First, m.keep), Memory)
	pin := m.pin()
	if m.pinned = pin >= m.top; m.pinned {
		m.top, m.topCause = pin, Pinned
		return
	}
	limit(m.budget.top, Latency)
	if p.lowBattery {
		limit(m.last(), Battery)
	}
}

// choose settles a model's variant, and announces any change.
func (p *Policy) choose(m *model) Choice {
	before := m.choice
	c := Choice{Variant: m.variant(), First: m.keep, Cause: m.topCause, Latency: make(Ladder, len(m.rungs))}
	for i, r := range m.rungs {
		c.Latency[i] = seconds(r.latency())
	}
	if c.Variant > m.top {
		c.Cause = Heat
	}
	changed := c.Variant != before.Variant || (c.Cause == Pinned) != (before.Cause == Pinned)
	if c.Reason = before.Reason; changed || c.Cause != before.Cause || c.Reason == "" {
		c.Reason = p.reason(m, c.Cause)
	}
	forHeat := changed && (c.Cause == Heat || before.Cause == Heat && c.Variant == m.top && !m.pinned)
	routine, news := m.mix.follow(p, m, before.Variant, c.Variant, forHeat)
	if news != "" {
		p.events = append(p.events, Event{m.Name, m.Variants[c.Variant].Name, Heat, false, news})
	} else if changed && !routine {
		p.events = append(p.events, p.announce(m, before, c))
	}
	m.choice = c
	if m.mix.steady() {
		c.Cause, c.Reason = Heat, m.mix.describe(p, m)
	} else if c.Cause == Heat && p.now-m.steppedDown > p.cycle() && p.reading.HasSensor { // the figures in it are old by now
		c.Reason = p.stillHot(m)
	}
	return c
}

func (p *Policy) reason(m *model, cause Cause) string {
	switch cause {
	case Heat:
		return m.heatReason
	case Latency:
		return m.budget.reason
	case Memory:
		return MemoryReason(m.Variants[m.top-1].Name)
	case Battery:
		return fmt.Sprintf("the battery is low: %.0f%% and discharging", p.reading.BatteryPercent)
	case Pinned:
		return PinnedReason
	}
	return ""
}

func (p *Policy) announce(m *model, before, now Choice) Event {
	e := Event{m.Name, m.Variants[now.Variant].Name, now.Cause, now.Variant > before.Variant, now.Reason}
	if now.Cause == Pinned || e.Down && before.Cause != Pinned {
		return e
	}
	e.Cause, e.Reason = before.Cause, map[Cause]string{
		Heat:    "there is room again: " + p.temperature(),
		Latency: fmt.Sprintf("it may meet the latency budget of %s again", m.Budget),
		Memory:  "it fits in memory again",
		Battery: "the battery is no longer low",
		Pinned:  "no longer pinned",
	}[before.Cause]
	return e
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
