package governor

// Times are in seconds, and temperatures in °C.
const (
	lookAhead    = 0.35 // a little past the next step
	followUp     = 0.5  // after a spell, for which the lighter variants must still have room
	longestSpell = 3.0
	shortestTurn = 1.0  // a model that takes turns does not take up a variant, or leave it, for less
	band         = 0.07 // under the target, for a step up
	// A model's first move gains most, so its later ones leave it this much room, and that of so many of its runs.
	reserveC, reserveRuns = 0.1, 0.5
)

// spell is a load that lasts for some seconds.
type spell struct {
	seconds, load float64
	after         float64 // the lighter load that it leaves to go back to
	single        bool    // it cannot be made shorter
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
	flagged := h.flagged > 0 && (p.now-h.flagged < p.cycle() || !r.HasSensor)
	wary := h.patience > 0 || h.over >= relapseC || p.lostSensor() || flagged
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
	case p.lostSensor() && h.limited > 0 && p.now-down.steppedUp < blindRecovery && down.steppedUp > down.steppedDown:
		p.force(down, "the temperature sensor fell silent while the board was near its limit")
	}
}

func (p *Policy) force(down move, reason string) {
	down.cooled, down.steppedDown = down.to, p.now
	down.heldFor, down.heldReason = Heat, reason
}

// objectToSpell judges a spell of load, and then a moment of the load after it.
func (p *Policy) objectToSpell(up move, spellBy func(reckoning) spell) objection {
	h := &p.heat
	first := up.from == up.lightest()
	if p.heeded() {
		ceiling := h.target() - p.insurance(up)
		if !first {
			ceiling -= reserveC + reserveRuns*p.heatOf(up.model, up.from)*h.board.quickness()
		}
		next := spellBy(p.heatOf)
		crowd := next.after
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
	if p.power.limitW > 0 && !p.power.affords(spellBy(drawOf), first) {
		return overBudget
	}
	return noObjection
}
