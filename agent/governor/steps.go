package governor

import (
	"fmt"
	"math"
)

// load is the heat of a model's variant at that many requests a second.
func (p *Policy) load(m *model, variant int, rate float64) float64 {
	return min(rate*m.latency(variant), 1) * p.heat.board.weight(m.rungs[variant].slot)
}

// totalLoad is the heat of the variants that serve, for the next seconds and in the long run.
func (p *Policy) totalLoad() (soon, lasting float64) {
	for _, m := range p.models {
		soon += p.load(m, m.variant(), m.demand())
		lasting += p.load(m, m.variant(), m.longRate)
	}
	return soon, lasting
}

// move is one model's step along its ladder.
type move struct {
	*model
	to    int
	price float64 // worth gained or lost for each unit of heat
}

// bestMove finds the step down that loses least for the heat it saves, or the step up that gains most.
// A step may pass over a variant that is poor value.
func (p *Policy) bestMove(down bool) (best move) {
	var bestRank float64
	for _, m := range p.models {
		from := m.variant()
		for to := m.top; to <= m.last() && !m.pinned; to++ {
			if to == from || down != (to > from) {
				continue
			}
			// Taken as if no model were idle or saturated, so that every step has a price.
			cost := func(v int) float64 { return m.latency(v) * p.heat.board.weight(m.rungs[v].slot) }
			better, lighter := min(from, to), max(from, to)
			heat := max(m.usualRate, m.rate/4, 0.01) * max(cost(better)-cost(lighter), 0.05*cost(better)*float64(lighter-better))
			price := (m.rungs[better].worth - m.rungs[lighter].worth) / heat
			rank := price
			if lighter-better > 1 && down {
				rank *= skipPenalty
			} else if lighter-better > 1 {
				rank /= skipPenalty
			}
			if best.model == nil || down && rank < bestRank || !down && rank > bestRank {
				best, bestRank = move{m, to, price}, rank
			}
		}
	}
	return best
}

func (p *Policy) canStepDown() bool { return p.bestMove(true).model != nil }

func (p *Policy) take(down move, reason string) {
	down.cooled, down.steppedDown, down.heatReason = down.to, p.now, reason
	p.heat.limited = max(p.now, 1e-9)
}

// stepDown sheds load until the next moments are safe.
func (p *Policy) stepDown() (stepped bool) {
	h, r := &p.heat, p.reading
	for {
		next := p.bestMove(true)
		if next.model == nil {
			return stepped
		}
		soon, _ := p.totalLoad()
		ahead := h.now.after(lookAhead, soon).level()
		recovering := ahead < h.now.level() && ahead < h.target()+h.margin/2
		forced := ahead > h.target() && !recovering
		if forced {
			p.pay(next)
		}
		switch {
		case forced && r.Celsius >= p.limitC():
			p.take(next, fmt.Sprintf("too hot: %.1f °C is at or above the limit of %.4g °C", r.Celsius, p.limitC()))
		case forced:
			p.take(next, fmt.Sprintf("%.1f °C, and %s would soon take the board to its limit of %.4g °C",
				r.Celsius, next.Variants[next.variant()].Name, p.limitC()))
		case r.Throttled && (h.limited == 0 || p.now-h.limited >= throttledStepEvery):
			p.take(next, p.throttling())
		case p.cornered(0):
			p.take(next, fmt.Sprintf("%.1f °C, and keeping room for the next burst of requests", r.Celsius))
		case p.now-next.steppedUp >= p.cycle() && p.wasteful(next, 0):
			p.take(next, fmt.Sprintf("%.1f °C and rising: stepping down early saves a longer step later", r.Celsius))
		case p.now-next.steppedUp >= shortestTurn && p.dear(next, 1):
			p.take(next, fmt.Sprintf("%.1f °C, and saving heat for when it buys more", r.Celsius))
		default:
			return stepped
		}
		stepped = true
	}
}

// wasteful reports whether the heat that a step down would save buys more later, because
// even after that step a dearer one will soon be needed. Heat is forgotten at the slow time
// constant, so the dearer that step, the further ahead it counts.
func (p *Policy) wasteful(down move, slack float64) bool {
	h, before := &p.heat, down.cooled
	down.cooled = down.to
	dearer := p.bestMove(true)
	_, lasting := p.totalLoad()
	down.cooled = before
	if dearer.model == nil || dearer.price <= down.price || !h.board.informed() {
		return false
	}
	horizon := h.board.tau(slowRate) * math.Log(min(dearer.price/down.price, 5))
	return h.now.after(horizon, lasting).level() > h.target()+0.5-slack
}

// cornered reports whether a burst like a recent one would reach the limit even on the lightest variants.
func (p *Policy) cornered(slack float64) bool {
	now, burst := 0.0, 0.0
	for _, m := range p.models {
		lightest := m.last()
		if m.pinned {
			lightest = m.top
		}
		now, burst = now+p.load(m, lightest, m.rate), burst+p.load(m, lightest, m.peakRate)
	}
	h := &p.heat
	return burst > 1.5*now && h.board.informed() && h.now.after(burstLook, burst).level() > h.target()-slack
}

// stepUp spends what headroom there is.
func (p *Policy) stepUp() {
	h := &p.heat
	for {
		up := p.bestMove(false)
		if up.model == nil || up.steppedUp != p.now && p.now-up.steppedUp < p.cycle() || p.now-up.steppedDown < shortestTurn {
			return
		}
		from, before := up.variant(), up.cooled
		up.cooled = up.to
		soon, _ := p.totalLoad()
		if h.now.level() > h.target()-band || h.now.after(shortestTurn, soon).level() > h.target() ||
			p.cornered(band) || p.dear(up, 1.1) || p.wasteful(move{up.model, from, up.price}, 0.5) {
			up.cooled = before
			return
		}
		if up.steppedUp = p.now; up.to == up.top {
			up.cooled = 0
		}
	}
}
