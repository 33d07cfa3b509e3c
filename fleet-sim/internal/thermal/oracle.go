package thermal

import "slices"

// The oracle knows the board and the future. It may answer each request with any blend of
// variants, owes nothing to queues or to flapping, and may touch the throttle point. That is a
// linear programme, which an interior-point method solves. What it reports is the value of the
// dual, which no schedule that stays under the limit can exceed, however well the solver did,
// unless it gains by putting a request's heat off until later.
//
// Leakage and a stepped fan are not linear, and the oracle has the benefit of both doubts. Its leakage is a
// tangent, which is never too much. Its fan starts as soon as the best variants would start it, and never slows.

const (
	oracleGap        = 2e-4 // of quality, between the bound and a schedule that was found
	oracleIterations = 80
)

// upgrade is the choice of a better variant for one request.
type upgrade struct {
	step        int
	load, worth float64
	share       float64 // taken, between 0 and 1
	low, high   float64 // the prices of those two bounds
	move, curve float64 // Newton's step, and the curvature behind it
}

type oracle struct {
	*Case
	dynamics []dynamics // of each step
	upgrades []upgrade
	room     []float64 // under the limit after each step, on the lightest variants
	slack    []float64 // the same with the upgrades taken
	price    []float64 // of a degree of that
}

// verdict is what physics allows in a case.
type verdict struct {
	avoidable      bool // whether throttling is, by answering everything on the lightest variants
	needless       bool // whether the best variants never throttle
	bound, reached float64
}

func (c *Case) newOracle() *oracle {
	o := &oracle{Case: c, dynamics: c.linear(), room: make([]float64, c.steps())}
	base := make([]float64, c.steps())
	for _, q := range c.requests {
		at, variants := int(q.at/step), c.models[q.model].variants
		load := func(v int) float64 { return c.heat(q, v) }
		from := len(variants) - 1
		base[at] += load(from)
		for from > 0 { // along the upper hull, where each upgrade gains less for its heat than the last
			to, gain := from-1, func(to int) float64 { return (variants[to].worth - variants[from].worth) / (load(to) - load(from)) }
			for better := range from - 1 {
				if gain(better) > gain(to) {
					to = better
				}
			}
			o.upgrades = append(o.upgrades, upgrade{step: at, load: load(to) - load(from), worth: c.worth(q.model, to) - c.worth(q.model, from)})
			from = to
		}
	}
	n := c.start.nodes
	for i := range o.room {
		n = o.dynamics[i].next(n, base[i])
		o.room[i] = c.board.throttleC - n.celsius()
	}
	return o
}

func (c *Case) linear() []dynamics {
	all := make([]dynamics, c.steps())
	fanLevel, celsius := 0, c.start.celsius()
	for i, hottest := range c.unattended(best) {
		fanLevel = max(fanLevel, hottest.fanLevel)
		all[i] = c.board.dynamics(c.around[i], fanLevel, min(celsius, c.board.throttleC))
		celsius = hottest.celsius()
	}
	return all
}

// warming is how much hotter each step ends for those shares of the upgrades.
func (o *oracle) warming(share func(*upgrade) float64) []float64 {
	rise := make([]float64, o.steps())
	for i := range o.upgrades {
		u := &o.upgrades[i]
		rise[u.step] += u.load * share(u)
	}
	var n nodes
	for i, load := range rise {
		n = o.dynamics[i].respond(n, load)
		rise[i] = n.celsius()
	}
	return rise
}

// loadPrices turns the price of a degree at each step into the price of load at each step.
func (o *oracle) loadPrices(degree func(step int) float64) []float64 {
	prices := make([]float64, o.steps())
	var n nodes
	for i := o.steps() - 1; i >= 0; i-- {
		d, price := &o.dynamics[i], degree(i)
		for a := range n {
			n[a] += price
		}
		prices[i] = d.gain.dot(n)
		n = d.back(n)
	}
	return prices
}

func (c *Case) judge() verdict {
	o := c.newOracle()
	if slices.Min(o.room) <= 0 || c.start.celsius() >= c.board.throttleC {
		return verdict{}
	}
	share, full := 2.0, o.warming(func(*upgrade) float64 { return 1 })
	for i, rise := range full {
		share = min(share, o.room[i]/max(rise, 1e-12))
	}
	if share >= 1 {
		return verdict{true, true, 1, 1}
	}
	barrier := 1 / float64(len(o.upgrades))
	for i := range o.upgrades {
		u := &o.upgrades[i]
		u.share = share / 2
		u.low, u.high = barrier/u.share, barrier/(1-u.share)
	}
	for i, rise := range full {
		o.slack = append(o.slack, o.room[i]-rise*share/2)
		o.price = append(o.price, barrier/o.slack[i])
	}
	v := verdict{avoidable: true, bound: 1}
	for i := 0; i < oracleIterations && v.bound-v.reached > oracleGap; i++ {
		o.improve()
		bound, reached := o.values()
		v.bound, v.reached = min(v.bound, bound), reached
	}
	return v
}

func (o *oracle) values() (bound, reached float64) {
	prices := o.loadPrices(func(i int) float64 { return o.price[i] })
	for i := range o.upgrades {
		u := &o.upgrades[i]
		bound += max(u.worth-prices[u.step]*u.load, 0)
		reached += u.worth * u.share
	}
	for i, price := range o.price {
		bound += price * o.room[i]
	}
	return bound, reached
}

// improve takes one primal-dual Newton step.
func (o *oracle) improve() {
	barrier := 0.0
	for i := range o.upgrades {
		u := &o.upgrades[i]
		barrier += u.low*u.share + u.high*(1-u.share)
	}
	for i, price := range o.price {
		barrier += price * o.slack[i]
	}
	barrier *= 0.25 / float64(2*len(o.upgrades)+o.steps())
	o.findMoves(barrier)
	rise := o.warming(func(u *upgrade) float64 { return u.move })

	// Each bound has a slack and a price, and both must stay positive.
	primal, dual := 1.0, 1.0
	priceMove := func(slack, move, price float64) float64 { return (barrier-price*move)/slack - price }
	limit := func(slack, move, price float64) {
		if -move*primal > 0.98*slack {
			primal = 0.98 * slack / -move
		}
		if move = priceMove(slack, move, price); -move*dual > 0.98*price {
			dual = 0.98 * price / -move
		}
	}
	for i := range o.upgrades {
		u := &o.upgrades[i]
		limit(u.share, u.move, u.low)
		limit(1-u.share, -u.move, u.high)
	}
	for i := range o.steps() {
		limit(o.slack[i], -rise[i], o.price[i])
	}
	for i := range o.upgrades {
		u := &o.upgrades[i]
		u.low += dual * priceMove(u.share, u.move, u.low)
		u.high += dual * priceMove(1-u.share, -u.move, u.high)
		u.share += primal * u.move
	}
	for i := range o.steps() {
		o.price[i] += dual * priceMove(o.slack[i], -rise[i], o.price[i])
		o.slack[i] -= primal * rise[i]
	}
}

// findMoves solves Newton's equations in one pass back and one forward, as a control problem on the nodes.
func (o *oracle) findMoves(barrier float64) {
	type stage struct {
		wish, give float64 // the change of load if heat were free, and how it yields to a price
		slope      nodes   // of that price, by the nodes
		offset     float64
	}
	stages := make([]stage, o.steps())
	prices := o.loadPrices(func(i int) float64 { return barrier / o.slack[i] })
	for i := range o.upgrades {
		u := &o.upgrades[i]
		u.curve = u.low/u.share + u.high/(1-u.share)
		u.move = (u.worth + barrier/u.share - barrier/(1-u.share) - prices[u.step]*u.load) / u.curve
		stages[u.step].wish += u.load * u.move
		stages[u.step].give += u.load * u.load / u.curve
	}
	var curve [maxParts]nodes // of the cost to come
	var slope nodes
	for i := o.steps() - 1; i >= 0; i-- {
		d, s, weight := &o.dynamics[i], &stages[i], o.price[i]/o.slack[i]
		var pull nodes
		for a := range curve {
			for b := range curve {
				curve[a][b] += weight
			}
			pull[a] = curve[a].dot(d.gain)
		}
		scale := 1 / (1 + s.give*pull.dot(d.gain))
		s.offset = scale * slope.dot(d.gain)
		for a := range curve {
			s.slope[a] = scale * pull[a]
			slope[a] += s.slope[a]*s.wish - s.give*pull[a]*s.offset
		}
		slope = d.back(slope)
		var half [maxParts]nodes // the curve carried back on one side, and transposed
		for a := range curve {
			for b := range curve {
				curve[a][b] -= s.give * pull[a] * s.slope[b]
			}
			for b, value := range d.back(curve[a]) {
				half[b][a] = value
			}
		}
		for a := range curve {
			curve[a] = d.back(half[a])
		}
	}
	var n nodes
	for i, s := range stages {
		d := &o.dynamics[i]
		n = d.respond(n, s.wish)
		prices[i] = s.slope.dot(n) + s.offset
		for a := range n {
			n[a] -= d.gain[a] * s.give * prices[i]
		}
	}
	for i := range o.upgrades {
		u := &o.upgrades[i]
		u.move -= prices[u.step] * u.load / u.curve
	}
}
