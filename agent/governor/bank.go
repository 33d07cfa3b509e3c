package governor

import "slices"

// A temperature held level soon stops telling against a wrong estimator, which could then come to be believed.
// So one that falls this far behind the best, as a logarithm, starts again from the best's state and a little behind it.
const hopeless, handicap = 25, 5

// bank runs an estimator from each guess.
type bank struct {
	*estimator // the best; nil before the first reading
	all        []*estimator
	histories  [measures]history
	claims     int // of slots, ever
	taken      [maxSlots]bool
	summary
}

// claim finds a slot in which to learn one variant's heat.
func (b *bank) claim() int {
	free := slices.Index(b.taken[firstSlot:], false)
	if free < 0 {
		return plainSlot
	}
	slot := firstSlot + free
	b.taken[slot] = true
	b.open(slot + 1)
	b.claims++
	for _, e := range b.all {
		e.size = weights + e.history.slots
		e.forget(weights + slot)
		b.anchor(e)
	}
	return slot
}

// anchor makes the first variant that ever ran the measure of the others.
func (b *bank) anchor(e *estimator) {
	if b.claims == 1 || b.claims > 1 && e.readings == 0 {
		e.covariance[weights+firstSlot][weights+firstSlot] = 0
	}
}

func (b *bank) free(slot int) {
	if slot == plainSlot {
		return
	}
	b.taken[slot] = false
	for i := range b.histories {
		b.histories[i].retire(slot, b.weight(slot))
	}
}

func (b *bank) open(slots int) {
	for i := range b.histories {
		b.histories[i].slots = max(b.histories[i].slots, slots)
	}
}

// measure is the one by which the board is best understood.
func (b *bank) measure() measure {
	if b.estimator == nil {
		return byAnswers
	}
	return b.priors.measure
}

// weight is the heat of a second of that source, against the others'.
func (b *bank) weight(slot int) float64 {
	if b.estimator == nil {
		return 1
	}
	return max(b.x[weights+slot], 0.1)
}

// load is the heat of the models' part in that work.
func (b *bank) load(done *[measures]work) (load float64) {
	for slot, share := range done[b.measure()][:b.histories[0].slots] {
		if slot != othersSlot {
			load += share * b.weight(slot)
		}
	}
	return load
}

func (b *bank) advance(done *[measures]work, elapsed float64) {
	b.open(firstSlot)
	for i := range b.histories {
		h := &b.histories[i]
		if h.steps[0].at < 2*Period.Seconds() { // other processes did not begin with the daemon
			h.settle(othersSlot, done[i][othersSlot])
		}
		h.advance(&done[i], elapsed)
	}
	for _, e := range b.all {
		e.advance(&done[e.priors.measure], elapsed)
	}
}

// add starts an estimator, which must predict better than the others before it is believed.
func (b *bank) add(p priors, reading float64) *estimator {
	e := new(estimator)
	e.start(&p, &b.histories[p.measure], reading)
	if b.estimator == nil {
		b.estimator = e
	}
	b.anchor(e)
	e.correct(reading)
	e.fit = b.fit
	b.all = append(b.all, e)
	return e
}

func (b *bank) guessAgain(load, reading float64) {
	for _, g := range laterGuesses(load) {
		b.add(g.priors(), reading)
	}
}

func (b *bank) correct(reading float64) {
	for _, e := range b.all {
		e.correct(reading)
	}
	if b.estimator == nil {
		for _, g := range guesses() {
			b.add(g.priors(), reading)
		}
	}
	const loyalty = 2 // a rival must be this much likelier, as a logarithm
	for _, e := range b.all {
		if e.fit > b.fit+loyalty {
			b.estimator = e
		}
	}
	for _, e := range b.all {
		if e.fit < b.fit-hopeless {
			e.adopt(b.estimator)
		}
	}
	const summariseEvery = 8 // readings
	if b.all[0].readings%summariseEvery == 1 {
		b.summary = b.summarise()
	}
}
