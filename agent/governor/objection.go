package governor

import (
	"cmp"
	"fmt"
)

// objection is why a model may not have a better variant. The zero value is none.
type objection int

const (
	noObjection objection = iota
	wouldOverheat
	overBudget
	throttled
	blind
	burstAhead
	stepAhead
	heatIsDear
	tooSoon
)

func (p *Policy) noteRefusal(up move, why objection) {
	up.objection, up.wanted = why, up.to
	if why != tooSoon {
		up.refusedAt = p.now
	}
	if why != overBudget && why != tooSoon {
		p.heat.limited = p.moment()
	}
}

// explain words the objection that a model has just met.
func (p *Policy) explain(m *model) (Cause, string) {
	r, name := &p.reading, m.Variants[m.wanted].Name
	switch {
	case m.objection == overBudget:
		return Power, fmt.Sprintf("%s would take the board over its power budget of %.4g W", name, r.LimitW)
	case m.objection == throttled:
		return Heat, p.throttling()
	case m.objection == blind:
		return Heat, "no temperature sensor answers, so it is not known to be safe to step up"
	case m.objection == burstAhead:
		return Heat, fmt.Sprintf("%.1f °C, and keeping room for the next burst of requests", r.Celsius)
	case m.objection == stepAhead:
		return Heat, fmt.Sprintf("%.1f °C and rising: stepping down early saves a longer step later", r.Celsius)
	case m.objection == heatIsDear:
		return Heat, fmt.Sprintf("%.1f °C, and saving heat for when it buys more", r.Celsius)
	case m.objection != wouldOverheat:
		cause := cmp.Or(p.pacing.cause, m.heldFor, Heat)
		return cause, "waiting before a step up, so as not to flap: " + p.state(cause)
	case r.Celsius >= p.limitC():
		return Heat, "too hot: " + p.temperature()
	}
	return Heat, fmt.Sprintf("%.1f °C, and %s would soon take the board to its limit of %.4g °C", r.Celsius, name, p.limitC())
}
