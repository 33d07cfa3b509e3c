package governor

const (
	// Pacing goes below usualLeastDuty only where the board has shown that it would then hold its
	// limit. Where the heat is not the models' doing, slowing them further would only silence them.
	usualLeastDuty, leastDuty = 0.25, 0.02
	leastOfDemand             = 0.05
	leastTellingRise          = 3.0 // °C

	paceLookAhead = 3.0
	paceEndsAfter = 5.0
)

// pacing slows the models once there is no lighter variant left.
type pacing struct {
	duty       float64
	cause      Cause
	works      bool // as far as the board has shown
	slackSince float64
}

// allowance is what one limit leaves the models.
type allowance struct {
	cause    Cause
	duty     float64
	exceeded bool // by the present load, now or very soon
	works    bool // the least duty would hold the limit
}

func (p *Policy) pace() {
	s := &p.pacing
	busy := 0.0
	for _, m := range p.models {
		busy += min(m.demand()*m.latency(m.variant()), 1)
	}
	expected := func(of reckoning) (soon, weight float64) {
		soon, _ = p.totalLoad(of)
		if busy == 0 {
			return soon, 1
		}
		return soon, soon / busy
	}
	// Runs that are brief but costly fill little of the time even unpaced.
	least := min(leastDuty, max(busy, leastDuty)*leastOfDemand)
	soon, weight := expected(p.heatOf)
	a := p.heatAllowance(soon, weight, least)
	soon, weight = expected(drawOf)
	if byPower := p.power.allowance(soon, weight, least); byPower.cause != Best && (a.cause == Best || byPower.duty < a.duty) {
		a = byPower
	}
	if s.duty == 1 && (!a.exceeded || busy <= a.duty || p.canStepDown()) {
		return
	}
	if s.duty == 1 {
		p.events = append(p.events, Event{Cause: a.cause, Down: true, Reason: "pacing requests, since no lighter variant is left: " + p.state(a.cause)})
	}
	if a.exceeded || a.duty < min(1.5*busy, 0.99) {
		s.slackSince = p.now
	}
	if a.cause == Best || p.now-s.slackSince >= paceEndsAfter {
		p.events = append(p.events, Event{Cause: s.cause, Reason: "no longer pacing requests: " + p.state(s.cause)})
		*s = pacing{duty: 1}
		return
	}
	s.duty, s.cause, s.works = a.duty, a.cause, a.works
}

// heatAllowance takes the load that is expected, that of a second of running, and the least duty that may be tried.
func (p *Policy) heatAllowance(soon, weight, least float64) allowance {
	h := &p.heat
	if !p.heeded() || p.reading.NoPacing {
		return allowance{}
	}
	// Pacing costs answers, so it keeps less margin than a lighter variant does.
	ceiling := -h.early - (leastMargin+h.now.atWorst()-h.now.level)/4
	a := allowance{cause: Heat, exceeded: p.nearLimit() && max(h.now.level, h.now.after(lookAhead, soon).level) > ceiling}
	a.works = h.board.informed && h.board.lastingC >= leastTellingRise && h.now.after(h.board.body.tau, weight*least).level <= ceiling
	// On a quick board a wider margin costs little duty, and is kept as far as it costs no more than this.
	const mostForMargin = 0.05
	duty := 1.0
	for _, now := range h.outlooks { // the temperature ahead is linear in the load
		idle, full := now.after(paceLookAhead, 0).level, now.after(paceLookAhead, weight).level
		span := max(full-idle, 1e-6)
		duty = min(duty, (ceiling-idle-min(h.doubtC*3/4, mostForMargin*span))/span)
	}
	a.setDuty(duty, least)
	return a
}

func (a *allowance) setDuty(duty, least float64) {
	if !a.works {
		least = usualLeastDuty
	}
	a.duty = min(max(duty, least), 0.99)
}
