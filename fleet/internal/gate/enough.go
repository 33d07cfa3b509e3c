package gate

import (
	"math"
	"slices"
)

// The evidence is enough when the rest of the soak cannot be expected to change a verdict. A canary is therefore clear
// of a gate once the upper bound of its figure is under the least that a whole soak would have failed it for.

// undecided reports whether enough canaries to fail the gate, overall or in one class, are not yet clear of it.
func (m measure) undecided(look Look, canaries, expected []reading) bool {
	open := slices.Concat(expected, only(canaries, func(r reading) bool { return r.worse && !r.masked || !m.clear(r, look) }))
	all := slices.Concat(expected, canaries)
	if m.anyHolds && len(open) > 0 || numerous(len(open), len(only(all, unmasked))) {
		return true
	}
	return slices.ContainsFunc(classesOf(all), func(class string) bool {
		size := len(ofClass(all, class))
		return size >= leastGroup && numerous(len(ofClass(open, class)), size)
	})
}

// inWholeSoak is how many requests a soak of full length would see, given how many the figures have.
func inWholeSoak(requests int64, f Figures, look Look) float64 {
	return float64(requests) * max(float64(look.Soak.Milliseconds())/float64(max(f.WatchedMs, 1)), 1)
}

func noCrash(r reading, _ Look) bool { return r.after.value <= r.before.value }

func fewErrors(r reading, look Look) bool {
	limit := (r.before.high + r.allowed) / 100
	if limit >= 1 {
		return true
	}
	// Wilson's lower bound passes a share when the share that is seen lies so many standard errors above it.
	leastFailing := limit + confidence*math.Sqrt(limit*(1-limit)/inWholeSoak(r.After.Requests, r.After, look))
	return r.after.high/100 <= leastFailing
}

// expectsErrorRate leaves out a device with so few requests that it would pass even if as many again all failed.
func expectsErrorRate(s Subject) bool {
	before, known := errorRate(s.Before)
	return known && 100*wilson(1, float64(s.Before.Requests)).low > before.high
}

// fewSlow goes by the share of requests that are past the limit, since a short soak has too few for a bound on its p99.
func fewSlow(q float64) func(reading, Look) bool {
	return func(r reading, look Look) bool {
		count := r.After.Latency.Count()
		slow := r.After.Latency.CountOver(r.before.high * math.Exp(r.allowed))
		leastFailing := 1 - q + rankSpread(q, inWholeSoak(count, r.After, look))
		return wilson(float64(slow)/float64(count), float64(count)).high <= leastFailing
	}
}

// expectsLatency leaves out a device that is being compared on a lighter variant.
func expectsLatency(s Subject) bool {
	return s.Before.Latency.Count() >= leastRequests && s.sharedVariant() == ""
}

// expectsLighterLatency is for a device that was stepped down, until it has shown that it now serves some other variant.
func expectsLighterLatency(s Subject) bool {
	var before, elsewhere int64
	for name, latency := range s.After.Lighter {
		if s.Before.Lighter[name].Count() < leastRequests {
			elsewhere += latency.Count()
		}
	}
	for _, latency := range s.Before.Lighter {
		before = max(before, latency.Count())
	}
	return before >= leastRequests && elsewhere+s.After.Latency.Count() < leastRequests
}

// staysUp reports whether a canary has not begun to step down, and will not be warmed into it.
func staysUp(r reading, look Look) bool {
	return r.masked || r.after.value-r.before.value <= r.allowed/2 && staysCool(r, look)
}
