package governor

import "math"

// belief is what is assumed of one part of the state before any reading.
type belief struct {
	mean, spread float64
	wander       float64 // in one second, which grows as the square root of time
	least, most  float64
}

type priors [weights + 1]belief

// A filter that starts far from the truth can settle on a wrong answer, so three start far
// apart, on every board, and the one that predicts the readings best is believed.
var guesses = [...]priors{
	guess(8, 5, 20, 120),   // a bare chip
	guess(0.5, 5, 20, 450), // under a heavy heat sink
	guess(15, 1, 20, 50),   // a thin die that leaps, with a fan
}

// guess takes the rises at full load in °C, and the time constants in seconds.
func guess(fastRise, fastTau, slowRise, slowTau float64) priors {
	quick, lasting := fastRise/fastTau, slowRise/slowTau
	return priors{
		fast:         {0, fastRise / 8, 0.004, -200, 200},
		slow:         {0, 100, 0.004, -400, 200},
		drift:        {0, lasting, 0.00007, -20, 20},
		foreign:      {0, 0.006, 0.0003, -3, 3},
		fastGain:     {quick, 1.2 * quick, 0.001, 0, 100},
		slowGain:     {lasting, 0.8 * lasting, 0.002 * lasting, 0.002, 5},
		fastRate:     {-math.Log(fastTau), 0.5, 0.001, -math.Log(20), -math.Log(0.3)},
		slowRate:     {-math.Log(slowTau), 0.4, 0.002, -math.Log(1500), -math.Log(35)},
		lag:          {3, 2, 0.002, 0, maxLag - 1e-9},
		othersWeight: {1, 0.5, 0.002, 0, 10},
		weights:      {1, 0.15, 0, 0.3, 3},
	}
}

// bank runs an estimator from each guess.
type bank struct {
	*estimator // the best
	all        [len(guesses)]estimator
	taken      [maxSlots]bool
}

func (b *bank) init() {
	for i := range b.all {
		b.all[i].priors = &guesses[i]
	}
	b.estimator = &b.all[0]
}

// claim finds a slot in which to learn one variant's heat.
func (b *bank) claim() int {
	for slot, taken := range b.taken {
		if !taken {
			b.taken[slot] = true
			for i := range b.all {
				b.all[i].open(slot)
			}
			return slot
		}
	}
	return noSlot
}

func (b *bank) free(slot int) {
	if slot != noSlot {
		b.taken[slot] = false
	}
}

func (b *bank) advance(w work, elapsed float64) {
	for i := range b.all {
		b.all[i].advance(w, elapsed)
	}
}

func (b *bank) correct(reading float64) {
	for i := range b.all {
		b.all[i].correct(reading)
	}
	const loyalty = 3 // a rival must be this much likelier, as a logarithm
	for i := range b.all {
		if b.all[i].fit > b.fit+loyalty {
			b.estimator = &b.all[i]
		}
	}
}
