package governor

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A ladder is ordered by the machine that made it. On this one a later variant may be no lighter, as int8
// is not on a processor without instructions for it. Stepping down to that would lose quality and save nothing.

const (
	// A variant is skipped if it takes at least this share of a better one's time.
	skipFrom = 0.9
	// Until both have answered, their warm-ups decide. Those are rough, so they must show more, and not for long.
	skipUntriedFrom, warmUpsLast = 1.2, 600.0
	// A shorter run, in seconds, is mostly overhead, and says little of the variant.
	shortestTelling = 0.002
	// Timings count once there are leastTimings, and stand for timingsLast seconds after the last.
	leastTimings, mostTimings, timingsLast = 8, 50, 1800.0
	// A variant that is no quicker still saves heat if a second of it makes less than this share of the other's.
	coolerUnder = 0.8
)

// timings are the mean and variance of the logarithm of a variant's recent running times.
type timings struct {
	count, mean, variance float64
	at                    float64
}

func (t *timings) add(now, took float64) {
	if now-t.at > timingsLast {
		*t = timings{}
	}
	t.count, t.at = min(t.count+1, mostTimings), now
	miss := math.Log(took) - t.mean
	t.mean += miss / t.count
	t.variance += (miss*(math.Log(took)-t.mean) - t.variance) / t.count
}

func (t *timings) tell(now float64) bool { return t.count >= leastTimings && now-t.at <= timingsLast }

// markSkips judges each variant against the lightest of the better ones that may serve.
func (p *Policy) markSkips(m *model) {
	first := max(m.First, m.keep)
	quickest, coolest := first, first
	for v := range m.rungs {
		r := &m.rungs[v]
		if v <= first {
			r.noQuicker, r.noCooler = false, false
			continue
		}
		weight := p.heat.board.weight(r.slot) / p.heat.board.weight(m.rungs[coolest].slot)
		if weight > coolerUnder {
			weight = 1
		}
		r.noQuicker = p.noLighter(m, v, quickest, 1, r.noQuicker)
		r.noCooler = p.noLighter(m, v, coolest, weight, r.noCooler)
		if r.noCooler {
			r.skipReason = p.skipReason(m, v, coolest)
		}
		if !r.noQuicker {
			quickest = v
		}
		if !r.noCooler {
			coolest = v
		}
	}
}

// noLighter keeps to its last verdict while the timings are too scattered to give another.
func (p *Policy) noLighter(m *model, variant, better int, weight float64, was bool) bool {
	own := m.rungs[variant].timings
	other, known := m.timingsOf(better, p.now)
	if !own.tell(p.now) || !known {
		return p.noLighterWhenLoaded(m, variant, better)
	}
	if own.mean < math.Log(shortestTelling) {
		return false
	}
	excess := own.mean - other.mean + math.Log(weight/skipFrom)
	if math.Abs(excess) < 2*math.Sqrt(own.variance/own.count+other.variance/other.count) {
		return was
	}
	return excess > 0
}

// timingsOf scales a better variant's by their warm-ups for one that has not run. If that
// makes a lighter one be skipped, this one runs in its place, and so gets timings of its own.
func (m *model) timingsOf(variant int, now float64) (_ timings, known bool) {
	if t := m.rungs[variant].timings; t.tell(now) {
		return t, true
	}
	for better := variant - 1; better >= 0; better-- {
		t, own, other := m.rungs[better].timings, m.Variants[variant].WarmUp, m.Variants[better].WarmUp
		if t.tell(now) && own > 0 && other > 0 {
			t.mean += math.Log(own.Seconds() / other.Seconds())
			return t, true
		}
	}
	return timings{}, false
}

// noLighterWhenLoaded goes by warm-ups, one of which a stall may have spoilt. So a model with
// requests tries the variant after all if it has no other to step down to, or has waited long.
func (p *Policy) noLighterWhenLoaded(m *model, variant, better int) bool {
	warmUp := m.Variants[better].WarmUp.Seconds()
	slower := func(v Variant) bool {
		return warmUp > 0 && v.WarmUp.Seconds() >= max(skipUntriedFrom*warmUp, shortestTelling)
	}
	hasOther := slices.ContainsFunc(m.Variants[variant+1:], func(v Variant) bool { return !slower(v) })
	tried := m.rungs[variant].timings.tell(p.now)
	worthTrying := m.longRate > idleRate && (!hasOther || p.now-m.loaded > warmUpsLast)
	return slower(m.Variants[variant]) && (tried || !worthTrying)
}

func (p *Policy) skipReason(m *model, variant, better int) string {
	own, other := m.Variants[variant].WarmUp, m.Variants[better].WarmUp
	a := m.rungs[variant].timings
	if b, known := m.timingsOf(better, p.now); known && a.tell(p.now) {
		own, other = seconds(math.Exp(a.mean)), seconds(math.Exp(b.mean))
	}
	const precision = 100 * time.Microsecond
	return fmt.Sprintf("%s is skipped, since it is no lighter on this device: it runs for %s, and %s for %s",
		m.Variants[variant].Name, own.Round(precision), m.Variants[better].Name, other.Round(precision))
}

// lightest is the last variant that saves heat or power.
func (m *model) lightest() int {
	if m.pinned {
		return m.top
	}
	variant := m.last()
	for variant > m.top && m.rungs[variant].noCooler {
		variant--
	}
	return variant
}

// quicker is the next variant after that one that saves time, if there is one.
func (m *model) quicker(than int) (variant int, exists bool) {
	for variant = than + 1; variant <= m.last(); variant++ {
		if !m.rungs[variant].noQuicker {
			return variant, true
		}
	}
	return than, false
}

// slower is the variant that one came to by quicker.
func (m *model) slower(than int) int {
	variant := than - 1
	for variant > 0 && m.rungs[variant].noQuicker {
		variant--
	}
	return variant
}
