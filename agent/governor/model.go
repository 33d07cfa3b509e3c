package governor

import (
	"cmp"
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
	// Requests that come at random may come this many standard deviations faster for a moment.
	clumpDeviations = 3.0
	// A variant that has not run for this many seconds must settle again.
	longBreak = 5.0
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
	scatter            float64 // the variance of lastRate
	usualRate, age     float64 // over many bursts, so that prices keep their scale through them

	budget   budget
	keep     int   // the best variant that memory allows
	top      int   // the best that everything but heat allows
	topCause Cause // why top is not 0
	pinned   bool

	cooled  int  // the best that heat and power allow for every request
	mix     Mix  // and for some
	held    int  // what cooled was before this step
	mixing  bool // whether it may mix
	refused bool // a move up in this step, to wanted and for objection
	wanted  int
	objection
	refusedAt float64

	shown                  int // what cooled is said to be, which for a model that mixes changes less often
	steppedUp, steppedDown float64
	heldFor                Cause
	heldReason             string

	loaded         float64 // when it was
	recent, shares shares  // of the last seconds, and of more
	turns          turns
	choice         Choice
}

type rung struct {
	worth    float64 // 1 for the best and 0 for the lightest, times the priority
	backend  string
	measured float64 // its latency when it last ran; zero until that is known
	slowdown float64 // of the board since then
	streak   int     // of steps in which it ran, with no long break
	slot     int     // of its heat in the estimator

	timed      int     // steps that have gone into usual
	usual      float64 // its latency when nothing holds it up
	unfinished float64 // the work done on its run in progress

	timings             timings
	noQuicker, noCooler bool // than a better variant
	skipReason          string
}

// latency follows a board that has become faster, but not one that has become slower:
// a variant thought too slow is never run, so that mistake would never be corrected.
func (r rung) latency() float64 { return r.measured * min(r.slowdown, 1) }

func newModel(l Load, now float64) *model {
	m := &model{rungs: make([]rung, len(l.Variants)), steppedUp: math.Inf(-1), steppedDown: math.Inf(-1), loaded: now}
	m.recent, m.shares = make(shares, len(m.rungs)), make(shares, len(m.rungs))
	last := len(l.Variants) - 1
	span := l.Variants[0].Quality - l.Variants[last].Quality
	for i, v := range l.Variants {
		worth := float64(last-i) / float64(max(last, 1))
		if span > 0 {
			worth = (v.Quality - l.Variants[last].Quality) / span
		}
		m.rungs[i] = rung{worth: worth * float64(max(l.Priority, 1)), measured: v.WarmUp.Seconds(), slowdown: 1}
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
			if m = newModel(l, p.now); old != nil { // an update changes neither the demand nor the heat
				m.rate, m.longRate, m.usualRate, m.age = old.rate, old.longRate, old.usualRate, old.age
				m.cooled, m.shown = min(old.cooled, m.last()), min(old.shown, m.last())
				m.heldFor, m.heldReason = old.heldFor, old.heldReason
				m.choice.Variant, m.choice.Cause = min(old.choice.Variant, len(m.rungs)-1), old.choice.Cause
			}
		}
		p.followBackends(m, l)
		m.observe(l, p.now, elapsed)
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

// followBackends forgets the time and the heat of each variant that has moved to another back end.
func (p *Policy) followBackends(m *model, l Load) {
	for i, v := range l.Variants {
		r := &m.rungs[i]
		if r.backend != "" && v.Backend != "" && v.Backend != r.backend {
			p.heat.board.free(r.slot)
			*r = rung{worth: r.worth, slowdown: 1}
		}
		r.backend = cmp.Or(v.Backend, r.backend)
	}
}

func (m *model) observe(l Load, now, elapsed float64) {
	m.Load = l
	follow := func(rate *float64, memory float64) {
		*rate += (float64(l.Arrived) - *rate*elapsed) / max(memory, elapsed)
	}
	follow(&m.lastRate, lastRateMemory)
	follow(&m.rate, rateMemory)
	follow(&m.longRate, longRateMemory)
	stray := m.lastRate - m.rate
	m.scatter += (stray*stray - m.scatter) * min(elapsed/longRateMemory, 1)
	m.age += elapsed
	follow(&m.usualRate, min(m.age, usualRateMemory))
	m.peakRate = max(m.rate, m.peakRate*(1-min(elapsed/peakRateMemory, 1)))

	m.recent.add(&m.choice, l.Arrived, elapsed, recentMemory)
	m.shares.add(&m.choice, l.Arrived, elapsed, shareMemory)
	for i, v := range l.Variants {
		m.rungs[i].measured = cmp.Or(m.rungs[i].measured, v.WarmUp.Seconds())
		if v.Answered > 0 && v.Took > 0 {
			m.time(i, now, v.Took.Seconds()/float64(v.Answered))
		}
	}
}

// time takes how long a variant's answers have just run for.
func (m *model) time(variant int, now, took float64) {
	r := &m.rungs[variant]
	idle := func(r *rung) bool { return r.timings.count == 0 || now-r.timings.at > longBreak }
	othersRan := slices.ContainsFunc(m.rungs, func(other rung) bool { return other.timings.at > r.timings.at })
	if idle(r) && othersRan {
		r.streak = 0
	}
	r.timings.add(now, took)
	if r.timed < timingsForUsual {
		r.timed++
		r.usual = min(cmp.Or(r.usual, took), took)
	}

	before := cmp.Or(r.latency(), took)
	change := min(took/before, outlier) - 1
	if r.streak < settlingSteps {
		change *= 0.5
	} else {
		change *= 0.15
		for i := range m.rungs {
			if other := &m.rungs[i]; idle(other) {
				other.slowdown *= 1 + change
			}
		}
	}
	r.measured, r.slowdown, r.streak = before*(1+change), 1, r.streak+1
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

// clump is how far the rate of requests may pass their demand for a moment.
func (m *model) clump() float64 { return clumpDeviations * math.Sqrt(m.scatter) }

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
		limit(m.lightest(), Battery)
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
