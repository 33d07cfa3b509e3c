package governor

import "math"

// Heat lingers in the board's slow parts, and forces steps down later, as in the next burst of requests.
// What those steps have lately lost is thus the cost of heat now, and a variant that gains less is not worth it.

const (
	paidFor     = 1.0 // seconds, for which a refused move counts as holding the limit
	paidWeight  = 0.2 // of each refusal's price
	mostLasting = 5.0 // the slow rise counts as at most this many times the fast one

	burstyAt, burstLook = 1.25, 20.0
	// Under steady requests no burst will come to use it, so no more room than this is saved, in °C.
	mostSaved = 1.0

	// What cannot be foreseen, such as a door that opens on a warmer room, is insured against with a share of the quality.
	firstPremium, calmPremium = 0.04, 0.004
	// Where a degree buys little quality, that pays for a wide margin.
	mostInsuranceC = 1.5
)

// cost is in the units of a move's price.
type cost struct {
	now    float64
	paid   float64 // the price of the last move that the limit refused
	paidAt float64
}

func (p *Policy) pay(up move) {
	c := &p.heat.cost
	if c.paid == 0 {
		c.paid = max(up.price, 1e-9)
	}
	// A dear move that is refused for a moment, by a chance reading, says little.
	c.paid *= math.Pow(max(up.price, 1e-9)/c.paid, paidWeight)
	c.paidAt = p.now
}

// followCost settles, under a move that is refused all the time, on the slow parts' share of its price.
func (p *Policy) followCost(elapsed float64) {
	b, c := &p.heat.board, &p.heat.cost
	if !b.informed {
		c.now = 0
		return
	}
	quick, lasting := b.die.riseC, b.body.riseC
	push := 0.0
	if p.now-c.paidAt < paidFor {
		push = max(c.paid-c.now, 0) * lasting / max(quick, lasting/mostLasting)
	}
	c.now += (push - c.now) * min(elapsed/b.body.tau, 1/(1+mostLasting))
}

// insurance is how far under the target a move must leave the board, in °C.
func (p *Policy) insurance(up move) float64 {
	worth := 0.0
	for _, m := range p.models {
		worth += m.shares.worth(m.rungs)
	}
	share := p.asCalm(firstPremium, calmPremium)
	return min(share*worth*p.heat.board.lastingC/max(up.price, 1e-9), mostInsuranceC)
}

// objectToSpending judges whether a move's heat would buy more later. Reluctance, from 0 to 1, is its hysteresis.
func (p *Policy) objectToSpending(up move, reluctance float64) objection {
	switch {
	case !p.heeded() || !p.heat.board.informed || !p.matters(up):
		return noObjection
	case p.cornered(reluctance * band):
		return burstAhead
	case p.wasteful(up, reluctance*0.5):
		return stepAhead
	case p.dear(up, 1+reluctance*0.1):
		return heatIsDear
	}
	return noObjection
}

// cornered reports whether a burst like a recent one would reach the limit even on the lightest variants.
func (p *Policy) cornered(slackC float64) bool {
	const cornerC = 0.2
	now, burst := 0.0, 0.0
	for _, m := range p.models {
		now += p.load(m, m.lightest(), m.rate)
		burst += p.load(m, m.lightest(), m.peakRate)
	}
	h := &p.heat
	return burst > 1.5*now && h.now.after(burstLook, burst).level > h.target()-cornerC-slackC
}

// wasteful reports whether, even without a move, one that gains more will soon have to be undone.
// Heat is forgotten at the slow time constant, so the dearer that move, the further ahead it counts.
func (p *Policy) wasteful(up move, slackC float64) bool {
	const mostRatio, wasteSlack = 5, 0.5
	h, dearer := &p.heat, p.bestMove(true)
	if dearer.model == nil || dearer.price <= up.price || !p.matters(dearer) {
		return false
	}
	_, lasting := p.totalLoad(p.heatOf)
	horizon := h.board.body.tau * math.Log(min(dearer.price/up.price, mostRatio))
	return h.now.after(horizon, lasting).level > h.target()+wasteSlack-slackC
}

// dear reports whether a move gains less than so many times the cost of its heat.
func (p *Policy) dear(up move, times float64) bool {
	h := &p.heat
	if up.bursty() {
		return up.price < times*h.cost.now
	}
	return up.price < min(times*h.cost.now, 0.99*h.cost.paid) && h.now.level > h.target()-mostSaved
}

func (m *model) bursty() bool { return m.peakRate > burstyAt*min(m.longRate, m.usualRate) }
