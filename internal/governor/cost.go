package governor

// Heat made between bursts lingers in the board's slow part, and forces steps down in the next burst.
// What those steps have lately lost is thus the cost of heat now, and a variant that gains less is not worth it.

const (
	paidFor     = 1.3 // cycles, for which a forced step counts as holding the limit
	mostLasting = 5.0 // the slow rise counts as at most this many times the fast one
	burstyAt    = 1.25
)

// cost is in the units of a move's price.
type cost struct {
	now          float64
	paid, paidAt float64 // the last step that the limit forced
}

// followCost settles, under a step that is forced all the time, on the slow part's share of its price.
func (p *Policy) followCost(elapsed float64) {
	b, c := p.heat.board.estimator, &p.heat.cost
	if !b.informed() {
		return
	}
	quick, lasting := b.x[fastGain]*b.tau(fastRate), b.x[slowGain]*b.tau(slowRate)
	push := 0.0
	if p.now-c.paidAt < paidFor*p.cycle() {
		push = max(c.paid-c.now, 0) * lasting / max(quick, lasting/mostLasting)
	}
	c.now += (push - c.now) * min(elapsed/b.tau(slowRate), 1/(1+mostLasting))
}

// dear reports whether the better end of a move gains less than so many times the cost of its heat.
func (p *Policy) dear(m move, times float64) bool {
	return m.peakRate > burstyAt*m.longRate && m.price < times*p.heat.cost.now
}
