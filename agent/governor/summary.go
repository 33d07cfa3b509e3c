package governor

import "math"

const (
	// The readings have outweighed the first guess once the response over informedOver seconds is known to within this share.
	informedOver, informedWithin = 30.0, 0.15
	lastingOver                  = 120.0 // seconds
	// An estimator may be this much less likely than the best, as a logarithm, and still speak for the long run,
	// if its response over informedOver is within this share of the best's.
	plausibleWithin, agreeWithin = 8.0, 0.35
)

// summary is the board in a few figures, for judgements that look minutes ahead and for people to read.
type summary struct {
	informed  bool
	partRises byPart
	lastingC  float64 // what full load adds in lastingOver seconds
	die, body lump
}

// lump is some of the parts taken as one.
type lump struct{ riseC, tau float64 }

func (b *bank) summarise() (s summary) {
	rise, deviation := b.response(informedOver)
	s.informed = deviation < informedWithin*rise+1

	// The estimator that best follows a restless room puts much down to it, and so can tell little of the slow parts.
	surest, leastDoubt := b.estimator, math.Inf(1)
	for _, e := range b.all {
		_, doubt := e.response(lastingOver)
		own, _ := e.response(informedOver)
		agrees := e.priors.measure == b.measure() && math.Abs(own-rise) < agreeWithin*rise
		if agrees && e.fit > b.fit-plausibleWithin && doubt < leastDoubt {
			surest, leastDoubt = e, doubt
		}
	}
	s.partRises = surest.physicalRises()
	for k, keep := range keeps(lastingOver) {
		s.lastingC += s.partRises[k] * (1 - keep)
	}
	s.die = s.lump(0, fastParts, 3)
	s.body = s.lump(fastParts, parts, 40)
	return s
}

// physicalRises has none below zero. The filter itself is left free, since holding it to that would bias it.
func (e *estimator) physicalRises() (all byPart) {
	const sweeps = 8 // mending one part can break another
	x := e.x
	for range sweeps {
		for k := range parts {
			e.confine(&x, rises+k, 0, mostRiseC)
		}
	}
	for k := range parts {
		all[k] = min(max(x[rises+k], 1e-6), mostRiseC)
	}
	return all
}

// lump agrees with the parts from first up to end after that many seconds of load, and after twice as many.
func (s *summary) lump(first, end int, elapsed float64) lump {
	var once, twice float64
	for k := first; k < end; k++ {
		keep := math.Exp(-elapsed / timeConstants[k])
		once += s.partRises[k] * (1 - keep)
		twice += s.partRises[k] * (1 - keep*keep)
	}
	keep := twice/once - 1
	return lump{riseC: once / (1 - keep), tau: -elapsed / math.Log(keep)}
}
