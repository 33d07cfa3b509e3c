package governor

import (
	"math"
	"sort"
)

// ration gives a model that mixes its variants as many requests on the better one as there is room for.
// It objects unless that covers the requests that are expected.
func (p *Policy) ration(up move) objection {
	if p.pacing.duty < 1 && p.matters(up) {
		return tooSoon
	}
	if why := p.objectToSpending(up, 0.5); why != noObjection {
		return why
	}
	// No more than this can even begin within a step.
	most := int(min(Period.Seconds()/up.latency(up.to), 1e6)) + 2
	expected := min(int(math.Ceil(up.demand()*Period.Seconds())), most)
	why := p.objectToRequests(up, most)
	if why == noObjection {
		up.mix = Mix{}
		return noObjection
	}
	quota := sort.Search(most-1, func(n int) bool { return p.objectToRequests(up, n+1) != noObjection })
	if quota > 0 {
		up.mix = Mix{Better: up.to, Quota: quota, Lighter: up.from}
	}
	if quota >= max(expected, 1) {
		return noObjection
	}
	return p.objectToRequests(up, quota+1)
}

// objectToRequests judges giving that many of the next step's requests the better variant.
func (p *Policy) objectToRequests(up move, requests int) objection {
	return p.objectToSpell(up, func(of reckoning) spell { return p.spellOfRequests(of, up, requests) })
}

func (p *Policy) spellOfRequests(of reckoning, up move, requests int) spell {
	soon, _ := p.totalLoad(of)
	own := of.load(up.model, up.from, up.demand())
	n := float64(requests)
	// At worst the first arrives at once. The others follow at their usual rate, or as soon as the worker is free.
	arrive := min((n-1)/max(up.demand()+up.clump(), idleRate), Period.Seconds())
	seconds := max(up.Pending.Seconds()+n*up.latency(up.to), arrive+up.latency(up.to))
	work := of.pending(up.model) + n*of(up.model, up.to)
	next := spell{seconds: min(seconds, longestSpell), load: work/seconds + soon - own, after: soon, single: requests == 1}
	for _, m := range p.models {
		if m != up.model {
			next.load += of.pending(m) / max(seconds, m.Pending.Seconds())
		}
	}
	return next
}

// pending is the load of the requests that a model has been given and has yet to answer.
func (of reckoning) pending(m *model) float64 {
	return m.Pending.Seconds() / m.latency(m.choice.For(0)) * of(m, m.choice.For(0))
}
