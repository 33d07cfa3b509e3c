package governor

// Heat lingers in the board's slow part, and forces steps down later, as in the next burst of requests.
// What those steps have lately lost is thus the cost of heat now, and a variant that gains less is not worth it.

const (
	paidFor     = 1.3 // cycles, for which a forced step counts as holding the limit
	mostLasting = 5.0 // the slow rise counts as at most this many times the fast one
	// An idle model's step has a vast price, and saves too little of the full load to say what heat costs.
	leastSaving = 0.005

	burstyAt, burstCaution = 1.25, 1.3
	// Under steady requests no burst will come to use it, so no more room than this is saved, in °C.
	mostSaved = 2.0
)

// cost is in the units of a move's price.
type cost struct {
	now    float64
	paid   move // the last step that the limit forced
	paidAt float64
}

func (p *Policy) pay(down move) {
	if p.load(down.model, down.variant(), down.demand())-p.load(down.model, down.to, down.demand()) >= leastSaving {
		p.heat.cost.paid, p.heat.cost.paidAt = down, p.now
	}
}

// followCost settles, under a step that is forced all the time, on the slow part's share of its price.
func (p *Policy) followCost(elapsed float64) {
	h := &p.heat
	b, c := h.board.estimator, &h.cost
	if !b.informed() {
		c.now = 0
		return
	}
	// A slow board can take minutes to earn the step back, and the limit forces it all that while.
	if up := p.bestMove(false); up.model != nil && up.model == c.paid.model && up.cooled >= c.paid.to && h.now.level() > h.target()-1.5*band {
		c.paidAt = p.now
	}
	quick, lasting := b.x[fastGain]*b.tau(fastRate), b.x[slowGain]*b.tau(slowRate)
	push := 0.0
	if p.now-c.paidAt < paidFor*p.cycle() {
		push = max(c.paid.price-c.now, 0) * lasting / max(quick, lasting/mostLasting)
	}
	c.now += (push - c.now) * min(elapsed/b.tau(slowRate), 1/(1+mostLasting))
}

// dear reports whether the better end of a move gains less than so many times the cost of its heat.
func (p *Policy) dear(m move, times float64) bool {
	h := &p.heat
	if m.bursty() {
		return m.price < burstCaution*times*h.cost.now
	}
	return m.price < min(times*h.cost.now, 0.99*h.cost.paid.price) && h.now.level() > h.target()-mostSaved
}

func (m *model) bursty() bool { return m.peakRate > burstyAt*min(m.longRate, m.usualRate) }
