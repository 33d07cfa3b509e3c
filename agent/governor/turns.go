package governor

import "fmt"

// Switches among variants that have all served lately are one decision from the second on.
const routineAfter = 2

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
	case from == to && p.now-t.switched > mixEndsAfter:
		if t.steady() && !m.blended() {
			news = "no longer taking turns: " + p.state(m.heldFor)
		}
		*t = turns{}
	case from == to:
	case t.served[to] == 0 || p.now-t.served[to] > mixEndsAfter:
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
