package governor

import "fmt"

// objectToTurn judges a move for a model whose requests all go to one variant.
func (p *Policy) objectToTurn(up move) objection {
	if up.to < up.held {
		return p.objectToStepUp(up)
	}
	if p.now-up.steppedUp >= shortestTurn {
		if why := p.objectToSpending(up, 0); why != noObjection {
			return why
		}
	}
	h := &p.heat
	if p.heeded() {
		then := h.now.after(lookAhead, p.turn(p.heatOf, up).load)
		recovering := then.level < h.now.level && then.level+then.deviation() < h.target()
		if then.exceeds(h.target()-p.insurance(up)) && !recovering {
			return wouldOverheat
		}
	}
	if p.power.overdrawn(spell{seconds: lookAhead, load: p.turn(drawOf, up).load}) {
		return overBudget
	}
	return noObjection
}

// turn is the shortest spell for which a move is worth making.
func (p *Policy) turn(of reckoning, up move) spell {
	lighter, _ := p.totalLoad(of)
	load := lighter + of.load(up.model, up.to, up.demand()) - of.load(up.model, up.from, up.demand())
	return spell{seconds: shortestTurn, load: load, after: lighter, single: true}
}

func (p *Policy) objectToStepUp(up move) objection {
	h, r := &p.heat, &p.reading
	switch {
	case r.Throttled:
		return throttled
	case p.lostSensor() && up.heldFor != Power, !r.HasSensor && h.flagged > 0 && p.now-max(h.flagged, up.steppedUp) < blindRecovery:
		return blind // a lost sensor is not a cool one
	case p.heeded() && h.now.exceeds(h.target()-band):
		return wouldOverheat
	}
	if why := p.objectToSpell(up, func(of reckoning) spell { return p.turn(of, up) }); why != noObjection {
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

// Switches among variants that have all served lately are one decision from the second on, until none has come for turnsEndAfter seconds.
const routineAfter, turnsEndAfter = 2, 120.0

// turns recognises when a model goes back and forth between variants to hold a limit, so that this is announced once.
type turns struct {
	served   []float64 // when each variant last did; nil unless a limit has moved the model lately
	returns  int
	switched float64
}

func (t *turns) steady() bool { return t.returns >= routineAfter }

// follow reports whether a switch is part of turns already announced, and any news of the turns themselves.
func (t *turns) follow(p *Policy, m *model, from, to int, forLimit bool) (routine bool, news string) {
	if t.served == nil && !forLimit {
		return false, ""
	}
	if t.served == nil {
		t.served = make([]float64, len(m.rungs))
	}
	t.served[from] = p.moment()
	switch {
	case m.pinned || m.topCause == Battery || from != to && !forLimit:
		*t = turns{}
	case from == to && p.now-t.switched > turnsEndAfter:
		if t.steady() && !m.blended() {
			news = "no longer taking turns: " + p.state(m.heldFor)
		}
		*t = turns{}
	case from == to:
	case t.served[to] == 0 || p.now-t.served[to] > turnsEndAfter:
		t.switched = p.now
	default:
		routine, t.switched = t.steady(), p.now
		t.returns++
		if !routine && t.steady() {
			news = p.describeShares(m)
		}
	}
	return routine, news
}

// blended reports whether no one variant has had nearly all of a model's requests lately.
func (m *model) blended() bool {
	for variant := range m.rungs {
		if m.shares.of(variant) > 0.975 || m.recent.of(variant) > 0.99 {
			return false
		}
	}
	return true
}

func (p *Policy) describeShares(m *model) string {
	how, limit := "taking turns", fmt.Sprintf("%.4g °C", p.limitC())
	if m.mixing {
		how = "mixing variants"
	}
	if m.heldFor == Power {
		limit = fmt.Sprintf("%.4g W", p.reading.LimitW)
	}
	return fmt.Sprintf("%s to stay under %s: %s of the requests", how, limit, m.shares.describe(m.Variants))
}
