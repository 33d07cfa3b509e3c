package thermal

import (
	"math"
	"math/rand/v2"
)

const (
	ticksPerStep = 100 // four cores, counted in hundredths of a second
	tickJitter   = 1.5 // of the difference between the kernel's total and edged's own
	idleShare    = 0.02
)

// counters are the kernel's accounts of processor time, from which a daemon learns what other processes had.
type counters struct {
	dice
	power      float64 // of the other process on every core, relative to the board's full load
	used, seen float64 // ticks
}

func newCounters(seed uint64, spread float64) counters {
	d := dice{rand.New(rand.NewPCG(seed, 3)), spread}
	return counters{dice: d, power: d.vary(1)}
}

// read is the share of the processor that made that load over the last step.
func (c *counters) read(load float64) float64 {
	before := c.seen
	c.used += ticksPerStep * (idleShare + load/c.power)
	c.seen = max(math.Round(c.used+tickJitter*c.NormFloat64()), before)
	return min((c.seen-before)/ticksPerStep, 1)
}
