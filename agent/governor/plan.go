package governor

import (
	"cmp"
	"fmt"
	"math"
	"sort"
)

// Times are in seconds, and temperatures in °C.
var (
	lookAhead       = 0.35 // a little past the next step
	followUp        = 0.5  // after which the lighter variants must still have room
	clumping        = 3.0
	longestSpell    = 3.0
	shortestTurn    = 1.0  // a model that takes turns does not take up a variant, or leave it, for less
	band            = 0.07 // under the target, for a step up
	tierC, tierRuns = 0.1, 0.5
)

// objection is why a model may not have a better variant. The zero value is none.
type objection int

const (
	noObjection objection = iota
	wouldOverheat
	overBudget
	throttled
	blind
	burstAhead
	stepAhead
	heatIsDear
	tooSoon
)

// spell is a load that lasts for some seconds.
type spell struct {
	seconds, load float64
	single        bool // it cannot be made shorter
}

// plan shares out the heat and the power that the next step may use. Every model starts
// from its lightest variant, and the moves up that gain most for their heat come first.
func (p *Policy) plan() {
	p.heedFlag()
	for _, m := range p.models {
		m.held = m.variant()
		m.mixing = p.mayMix(m)
		m.cooled, m.refused, m.mix = m.lightest(), false, Mix{}
	}
	// Once a move is refused, what room there is must not go to those that gain less.
	var earlier objection
	rationed := false
	for up := p.bestMove(false); up.model != nil; up = p.bestMove(false) {
		var why objection
		switch keeps := up.to >= up.held; {
		case earlier != noObjection && (rationed || !keeps) && p.matters(up):
			why = earlier
		case up.mixing:
			why = p.ration(up)
		default:
			why = p.objectToTurn(up)
		}
		if why == noObjection {
			up.cooled = up.to
			continue
		}
		up.refused = true
		p.noteRefusal(up, why)
		if earlier == noObjection && p.matters(up) {
			earlier, rationed = why, up.mixing
			if why == wouldOverheat {
				p.pay(up)
			}
		}
	}
	for _, m := range p.models {
		p.settle(m)
	}
}

// mayMix is false while the board is surprising the estimator, when a quick return to a better variant would be flapping.
func (p *Policy) mayMix(m *model) bool {
	h, r := &p.heat, &p.reading
	wary := h.patience > 0 || h.over >= relapseC || p.lostSensor() || h.flagged > 0 && (r.Throttled || !r.HasSensor)
	return !m.Sticky && r.Cycle == 0 && !wary
}

func (p *Policy) lostSensor() bool { return !p.reading.HasSensor && p.heat.board.estimator != nil }

// heedFlag takes one step down every so often while the board says that it throttles.
func (p *Policy) heedFlag() {
	h := &p.heat
	down := p.bestMove(true)
	switch {
	case down.model == nil:
	case p.reading.Throttled && (h.shed == 0 || p.now-h.shed >= throttledStepEvery):
		h.shed = p.moment()
		p.force(down, p.throttling())
	case p.lostSensor() && h.limited > 0 && p.now-h.limited < blindRecovery && down.steppedUp > down.steppedDown:
		p.force(down, "the temperature sensor fell silent while the board was near its limit")
	}
}

func (p *Policy) force(down move, reason string) {
	down.cooled, down.steppedDown = down.to, p.now
	down.heldFor, down.heldReason = Heat, reason
}

// ration gives a model that mixes its variants as many requests on the better one as there is room for.
// It objects unless that covers the requests that are expected.
func (p *Policy) ration(up move) objection {
	if p.pacing.duty < 1 && p.matters(up) {
		return tooSoon
	}
	if why := p.objectToSpending(up, 0.5); why != noObjection {
		return why
	}
	// No more than this can even begin within a step.
	most := int(min(Period.Seconds()/up.latency(up.to), 1e6)) + 2
	expected := min(int(math.Ceil(up.demand()*Period.Seconds())), most)
	why := p.objectToRequests(up, most)
	if why == noObjection {
		up.mix = Mix{}
		return noObjection
	}
	quota := sort.Search(most-1, func(n int) bool { return p.objectToRequests(up, n+1) != noObjection })
	if quota > 0 {
		up.mix = Mix{Better: up.to, Quota: quota, Lighter: up.from}
	}
	if quota >= max(expected, 1) {
		return noObjection
	}
	return p.objectToRequests(up, quota+1)
}

// objectToRequests judges giving that many of the next step's requests the better variant.
func (p *Policy) objectToRequests(up move, requests int) objection {
	soon, _ := p.totalLoad()
	own := p.load(up.model, up.from, up.demand())
	n := float64(requests)
	// At worst the first arrives at once. The others follow at their usual rate, or as soon as the worker is free.
	arrive := min((n-1)/max(up.demand()+up.clump(), idleRate), Period.Seconds())
	seconds := max(up.Pending.Seconds()+n*up.latency(up.to), arrive+up.latency(up.to))
	heat := p.pendingHeat(up.model) + n*p.heatOf(up.model, up.to)
	next := spell{min(seconds, longestSpell), heat/seconds + soon - own, requests == 1}
	for _, m := range p.models {
		if m != up.model {
			next.load += p.pendingHeat(m) / max(seconds, m.Pending.Seconds())
		}
	}
	return p.objectToSpell(up, next, soon)
}

// pendingHeat is that of the requests that a model has been given and has yet to answer.
func (p *Policy) pendingHeat(m *model) float64 {
	return m.Pending.Seconds() / m.latency(m.choice.For(0)) * p.heatOf(m, m.choice.For(0))
}

// objectToSpell judges a spell of load, and then a moment of the lighter load that it leaves to go back to.
func (p *Policy) objectToSpell(up move, next spell, lighter float64) objection {
	h := &p.heat
	first := up.from == up.lightest()
	if p.heeded() {
		ceiling := h.target() - p.insurance(up)
		if !first { // the move before it gains more, and must not be crowded out
			ceiling -= tierC + tierRuns*p.heatOf(up.model, up.from)*h.board.quickness()
		}
		crowd := lighter
		for _, m := range p.models {
			crowd += m.clump() * p.heatOf(m, m.variant())
		}
		for _, now := range h.outlooks {
			then := now.after(next.seconds, next.load)
			if then.exceeds(ceiling) {
				return wouldOverheat
			}
			if later := then.after(followUp, crowd); later.exceeds(ceiling) {
				return wouldOverheat
			}
		}
	}
	if !p.power.affords(next, lighter, first) {
		return overBudget
	}
	return noObjection
}

// objectToTurn judges a move for a model whose requests all go to one variant.
func (p *Policy) objectToTurn(up move) objection {
	lighter, _ := p.totalLoad()
	soon := lighter + p.load(up.model, up.to, up.demand()) - p.load(up.model, up.from, up.demand())
	if up.to < up.held {
		return p.objectToStepUp(up, spell{shortestTurn, soon, true}, lighter)
	}
	if p.now-up.steppedUp >= shortestTurn {
		if why := p.objectToSpending(up, 0); why != noObjection {
			return why
		}
	}
	h := &p.heat
	if p.heeded() {
		then := h.now.after(lookAhead, soon)
		recovering := then.level < h.now.level && then.level+then.deviation() < h.target()
		if then.exceeds(h.target()-p.insurance(up)) && !recovering {
			return wouldOverheat
		}
	}
	if p.power.overdrawn(spell{seconds: lookAhead, load: soon}) {
		return overBudget
	}
	return noObjection
}

func (p *Policy) objectToStepUp(up move, turn spell, lighter float64) objection {
	h, r := &p.heat, &p.reading
	switch {
	case r.Throttled:
		return throttled
	case p.lostSensor(), !r.HasSensor && h.flagged > 0 && p.now-max(h.flagged, up.steppedUp) < blindRecovery:
		return blind // a lost sensor is not a cool one
	case p.heeded() && h.now.exceeds(h.target()-band):
		return wouldOverheat
	}
	if why := p.objectToSpell(up, turn, lighter); why != noObjection {
		return why
	}
	if why := p.objectToSpending(up, 1); why != noObjection {
		return why
	}
	if p.now-up.steppedUp < p.cycle() || p.now-up.steppedDown < shortestTurn || p.pacing.duty < 1 {
		return tooSoon
	}
	return noObjection
}

func (p *Policy) noteRefusal(up move, why objection) {
	up.objection, up.wanted = why, up.to
	if why != tooSoon {
		up.refusedAt = p.now
	}
	if why != overBudget && why != tooSoon {
		p.heat.limited = p.moment()
	}
}

// explain words the objection that a model has just met.
func (p *Policy) explain(m *model) (Cause, string) {
	r, name := &p.reading, m.Variants[m.wanted].Name
	switch {
	case m.objection == overBudget:
		return Power, fmt.Sprintf("%s would take the board over its power budget of %.4g W", name, r.LimitW)
	case m.objection == throttled:
		return Heat, p.throttling()
	case m.objection == burstAhead:
		return Heat, fmt.Sprintf("%.1f °C, and keeping room for the next burst of requests", r.Celsius)
	case m.objection == stepAhead:
		return Heat, fmt.Sprintf("%.1f °C and rising: stepping down early saves a longer step later", r.Celsius)
	case m.objection == heatIsDear:
		return Heat, fmt.Sprintf("%.1f °C, and saving heat for when it buys more", r.Celsius)
	case m.objection != wouldOverheat:
		cause := cmp.Or(p.pacing.cause, m.heldFor, Heat)
		return cause, "waiting before a step up, so as not to flap: " + p.state(cause)
	case r.Celsius >= p.limitC():
		return Heat, "too hot: " + p.temperature()
	}
	return Heat, fmt.Sprintf("%.1f °C, and %s would soon take the board to its limit of %.4g °C", r.Celsius, name, p.limitC())
}
