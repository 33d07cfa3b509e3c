package governor

// The learned figures are too rough to pass over a variant for a smaller gain. One that
// has hardly run may be far better value than its warm-up said, and only running it will tell.
const triedPenalty, untriedPenalty = 1.15, 2.5

func (m *model) skipPenalty(better, lighter int) float64 {
	penalty := 1.0
	for _, r := range m.rungs[better+1 : lighter] {
		switch {
		case r.noCooler:
		case r.timed < timingsForUsual:
			return untriedPenalty
		default:
			penalty = triedPenalty
		}
	}
	return penalty
}

// reckoning gives the load that one request to a variant makes, in seconds at full load.
type reckoning func(m *model, variant int) float64

// heatOf reckons as the estimator that is now believed does.
func (p *Policy) heatOf(m *model, variant int) float64 {
	return m.cost(variant, p.heat.board.measure()) * p.heat.board.weight(m.rungs[variant].slot)
}

// drawOf reckons for the power budget, whose meters need a measure that never changes.
func drawOf(m *model, variant int) float64 { return m.cost(variant, byAnswers) }

// load is that of a model's variant at that many requests a second.
func (of reckoning) load(m *model, variant int, rate float64) float64 {
	return min(rate, 1/m.latency(variant)) * of(m, variant)
}

func (p *Policy) load(m *model, variant int, rate float64) float64 {
	return reckoning(p.heatOf).load(m, variant, rate)
}

// totalLoad is that of the variants that serve, for the next seconds and in the long run.
func (p *Policy) totalLoad(of reckoning) (soon, lasting float64) {
	for _, m := range p.models {
		soon += of.load(m, m.variant(), m.demand())
		lasting += of.load(m, m.variant(), m.longRate)
	}
	return soon, lasting
}

// move is one model's step along its ladder.
type move struct {
	*model
	from, to int
	price    float64 // worth gained or lost for each unit of heat
}

// bestMove finds the step down that loses least for the heat it saves, or the step up that gains most.
// A step may pass over a variant that is poor value.
func (p *Policy) bestMove(down bool) (best move) {
	var bestRank float64
	for _, m := range p.models {
		from := m.variant()
		for to := m.top; to <= m.last() && !m.pinned; to++ {
			if to == from || down != (to > from) || !down && m.refused || to != m.top && m.rungs[to].noCooler {
				continue
			}
			// Taken as if no model were idle or saturated, so that every step has a price.
			better, lighter := min(from, to), max(from, to)
			saved := max(p.heatOf(m, better)-p.heatOf(m, lighter), 0.05*p.heatOf(m, better)*float64(lighter-better))
			price := (m.rungs[better].worth - m.rungs[lighter].worth) / (max(m.usualRate, m.rate/4, 0.01) * saved)
			rank := price / m.skipPenalty(better, lighter)
			if down {
				rank = price * m.skipPenalty(better, lighter)
			}
			if best.model == nil || down && rank < bestRank || !down && rank > bestRank {
				best, bestRank = move{m, from, to, price}, rank
			}
		}
	}
	return best
}

func (p *Policy) canStepDown() bool { return p.bestMove(true).model != nil }

// matters reports whether a move changes the load enough to be felt, as an idle model's does not.
func (p *Policy) matters(m move) bool {
	const leastC, usualRiseC, leastOfBudget = 0.15, 30, 0.005
	change := func(of reckoning) float64 {
		return m.demand() * (of(m.model, min(m.from, m.to)) - of(m.model, max(m.from, m.to)))
	}
	if s := &p.power; s.limitW > 0 && change(drawOf)*s.best.gain >= leastOfBudget*s.limitW {
		return true
	}
	return change(p.heatOf)*max(p.heat.board.lastingC, usualRiseC) >= leastC
}
