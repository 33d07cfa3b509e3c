package governor

import "math"

const (
	// Pacing goes below usualLeastDuty only where the board has shown that it would then hold its
	// limit. Where the heat is not the models' doing, slowing them further would only silence them.
	usualLeastDuty, leastDuty = 0.25, 0.02
	leastTellingRise          = 3.0 // °C

	paceLookAhead = 3.0
	paceEndsAfter = 5.0
)

// pace slows the models once there is no lighter variant left.
func (p *Policy) pace() {
	h := &p.heat
	soon, _ := p.totalLoad()
	busy := 0.0
	for _, m := range p.models {
		busy += min(m.demand()*m.latency(m.variant()), 1)
	}
	// Pacing costs answers, so it keeps less margin than a lighter variant does.
	ceiling := -h.early - (leastMargin+deviationsOfDoubt*math.Sqrt(h.board.doubt()))*2/3
	if h.duty == 1 && (p.reading.NoPacing || h.now.after(lookAhead, soon).level() <= ceiling || p.canStepDown()) {
		return
	}
	weight, least := 1.0, usualLeastDuty
	if busy > 0 {
		weight = soon / busy
	}
	if h.board.informed() && h.board.rise() >= leastTellingRise && h.now.after(h.board.tau(slowRate), weight*leastDuty).level() <= ceiling {
		least = leastDuty
	}
	h.pacingWorks = least == leastDuty
	if h.duty == 1 {
		if busy <= least {
			return
		}
		h.slackSince = p.now
		p.events = append(p.events, Event{Cause: Heat, Down: true, Reason: "pacing requests, since no lighter variant is left: " + p.temperature()})
	}
	// The temperature ahead is linear in the load.
	idle, full := h.now.after(paceLookAhead, 0).level(), h.now.after(paceLookAhead, weight).level()
	if h.duty = min(max((ceiling-idle)/(full-idle), least), 0.99); h.duty < min(1.5*busy, 0.99) || h.now.level() > ceiling {
		h.slackSince = p.now
	}
	if p.now-h.slackSince >= paceEndsAfter || p.reading.NoPacing {
		h.duty = 1
		p.events = append(p.events, Event{Cause: Heat, Reason: "no longer pacing requests: " + p.temperature()})
	}
}
