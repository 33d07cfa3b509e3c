package governor

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	// What is remembered is taken to be this near the truth, as a share of each rise and of all together.
	rememberedShare, rememberedOfAll = 0.25, 0.015
	// It no longer holds once the readings put the board's response this share away, beyond their own doubt.
	changedBy, changedDeviations = 0.3, 3.0

	// It starts this much likelier than a fresh guess, as a logarithm, which a few readings can overturn.
	headStart = 3

	mostRiseC, mostLoad, maxKnownParts = 100_000, 1000, 16
)

// comparedOver are the seconds of full load by which two boards are told apart.
var comparedOver = [...]float64{10, 120}

// Knowledge is what the governor has learned of a board that is worth keeping through a restart.
type Knowledge struct {
	Sensor     string  `json:"sensor"`
	LagSeconds float64 `json:"lag_seconds"`
	ByTime     bool    `json:"by_time,omitempty"` // the load is the time spent running, and not the count of answers
	Parts      []Part  `json:"parts"`
	// Load is what holds the board at LimitC. Both are zero if it has not been held there.
	Load   float64 `json:"load,omitempty"`
	LimitC float64 `json:"limit_c,omitempty"`
}

// Part moves towards RiseC times the load, with the time constant Seconds.
type Part struct {
	Seconds float64 `json:"seconds"`
	RiseC   float64 `json:"rise_c"`
}

// Check refuses figures that no board has.
func (k *Knowledge) Check() error {
	within := func(value, low, high float64) bool { return value >= low && value <= high }
	absurd := func(p Part) bool { return !within(p.Seconds, 0.01, 1e5) || !within(p.RiseC, 0, mostRiseC) }
	if len(k.Parts) == 0 || len(k.Parts) > maxKnownParts || slices.ContainsFunc(k.Parts, absurd) ||
		!within(k.LagSeconds, 0, maxLag) || !within(k.Load, 0, mostLoad) {
		return errors.New("its figures are out of range")
	}
	return nil
}

// response is how much hotter full load makes the board in that many seconds.
func (k *Knowledge) response(elapsed float64) (celsius float64) {
	for _, p := range k.Parts {
		celsius += p.RiseC * (1 - math.Exp(-elapsed/p.Seconds))
	}
	return celsius
}

// Resembles reports whether two would govern a board alike, so that one need not be stored over the other.
func (k *Knowledge) Resembles(other *Knowledge) bool {
	const alike = 0.15
	for _, elapsed := range comparedOver {
		if math.Abs(k.response(elapsed)-other.response(elapsed)) > alike*k.response(elapsed) {
			return false
		}
	}
	return k.Sensor == other.Sensor && math.Abs(k.Load-other.Load) <= alike*k.Load
}

// Knowledge is nil until the board has shown how it heats.
func (p *Policy) Knowledge() *Knowledge {
	h := &p.heat
	if !h.board.informed || !h.responded || h.board.lastingC < leastTellingRise || h.worked < leastWorkToKnow {
		return nil
	}
	if len(p.models) == 0 || slices.ContainsFunc(p.models, func(m *model) bool { return m.Interim }) {
		return nil
	}
	// The next run will measure the others by the first variant that it runs, which is most likely this one.
	weight := h.board.weight(p.models[0].rungs[p.models[0].top].slot)
	k := &Knowledge{Sensor: h.sensor, LagSeconds: h.board.x[lag], ByTime: h.board.measure() == byTime}
	if b := h.bearing; b.usual > 0 {
		k.Load, k.LimitC = min(b.usual/weight, mostLoad), b.limitC
	}
	for i, tau := range timeConstants {
		k.Parts = append(k.Parts, Part{Seconds: tau, RiseC: min(weight*h.board.partRises[i], mostRiseC)})
	}
	return k
}

// The seconds of work that it takes to know a board.
const leastWorkToKnow = 45

// Remember offers what an earlier run learned, which must have passed Check. It becomes one more guess, and
// is believed only while it predicts the readings better than those that start afresh.
func (p *Policy) Remember(k *Knowledge) { p.heat.recall = recall{known: k} }

// recall follows whether what was remembered still holds.
type recall struct {
	known     *Knowledge // nil if nothing was, or it has turned out not to
	estimator *estimator // nil until its sensor is the one that is followed
}

func (p *Policy) followRecall() {
	h := &p.heat
	r := &h.recall
	switch {
	case r.known == nil || r.known.Sensor != h.sensor:
	case r.estimator == nil:
		r.estimator = h.board.add(r.known.priors(), p.reading.Celsius-p.reading.LimitC)
		r.estimator.fit += headStart
		h.bearing = bearing{usual: r.known.Load, limitC: r.known.LimitC}
	case h.board.informed && h.worked >= leastWorkToKnow:
		p.doubtRecall()
	}
}

func (p *Policy) doubtRecall() {
	h := &p.heat
	for _, elapsed := range comparedOver {
		before := h.recall.known.response(elapsed)
		now, deviation := h.board.response(elapsed)
		if math.Abs(now-before) > changedBy*min(now, before)+changedDeviations*deviation {
			p.unlearn(now > before, fmt.Sprintf("%.0f s of full load now add %.0f °C, and used to add %.0f °C", elapsed, max(now, 0), before))
			return
		}
	}
}

// unlearn announces that the board has changed, and goes back to the margins of a first start.
func (p *Policy) unlearn(worse bool, how string) {
	h := &p.heat
	h.recall, h.bearing.usual, h.unsettled = recall{}, 0, p.now
	p.events = append(p.events, Event{Cause: Heat, Down: worse, Reason: "the board no longer heats as it did: " + how})
}

func (k *Knowledge) priors() priors {
	var known byPart
	for _, p := range k.Parts {
		distance := func(i int) float64 { return math.Abs(math.Log(p.Seconds / timeConstants[i])) }
		nearest := 0
		for i := range parts {
			if distance(i) < distance(nearest) {
				nearest = i
			}
		}
		known[nearest] += p.RiseC
	}
	g := guess{measure: byAnswers, lag: k.LagSeconds, wander: usualRoom, jitter: usualWork}
	if k.ByTime {
		g.measure = byTime
	}
	p := g.priors()
	p.beliefs[lag].spread /= 3
	for i, rise := range known {
		belief := &p.beliefs[rises+i]
		belief.mean, belief.spread = rise, rememberedShare*rise+rememberedOfAll*k.response(lastingOver)
	}
	return p
}
