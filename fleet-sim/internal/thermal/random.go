package thermal

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Random names the family of boards that are drawn whole from a seed, with their ladders, loads and rooms.
// It has much that the governor's own model lacks.
const Random = "random"

const (
	// Even seeds last for the first minutes after a start, and odd ones for longer.
	shortRun, longRun = 300.0, 1800.0

	// A case is drawn again unless the lightest variants stay this far under the limit, and the best go this far over it.
	leastRoomC, leastExcessC = 3.0, 2.0
)

var randomLoads = []string{"camera", "poisson", "bursts", "two-models"}

func randomCase(seed uint64) *Case {
	d := dice{Rand: rand.New(rand.NewPCG(seed, 4))}
	seconds := []float64{shortRun, longRun}[seed%2]
	load := randomLoads[seed/2%uint64(len(randomLoads))]
	for {
		c := &Case{Scenario: load, Seed: seed, spread: evaluationSpread, board: d.board(), seconds: seconds, peaksCount: true}
		d.traffic(c)
		d.weather(c)
		if c.needsGoverning() {
			return c
		}
	}
}

// ratio draws evenly on a logarithmic scale.
func (d dice) ratio(low, high float64) float64 {
	return math.Exp(d.between(math.Log(low), math.Log(high)))
}

func (d dice) chance(share float64) bool { return d.Float64() < share }

func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

func (d dice) board() board {
	b := board{name: Random, throttleC: math.Round(d.between(60, 100)), silent: d.chance(0.6)}
	b.parts = d.parts()
	b.sensor = sensor{noise: d.between(0.1, 0.6), quantum: pick(d, 0.1, 0.25, 0.5, 0.55, 1, 1), delay: d.between(0, 1.5), every: pick(d, 1, 1, 2, 4)}
	if d.chance(0.75) {
		b.leakage = d.between(0.03, 0.25)
		b.leakageDoublesC = d.between(15, 35)
	}
	if d.chance(0.6) {
		b.fan = d.fan(b.throttleC)
	}
	b.idleRise = d.between(3, 15)
	b.airC = b.throttleC - b.idleRise - d.between(5, 40)
	return b
}

// parts shares a rise of 20 to 70 °C among one to four time constants.
func (d dice) parts() []part {
	die := part{rise: d.between(0.1, 1), tau: d.ratio(0.7, 6)}
	spreader := part{rise: d.between(0.2, 1), tau: d.ratio(6, 20)}
	sink := part{rise: d.between(0.3, 1.5), tau: d.ratio(15, 90), fanned: d.chance(0.5)}
	casing := part{rise: d.between(0.7, 2), tau: d.ratio(60, 600), fanned: true}
	lump := part{rise: 1, tau: d.ratio(15, 300), fanned: true}
	three := []part{die, sink, casing}
	parts := pick(d, []part{lump}, []part{die, lump}, three, three, three, []part{die, spreader, sink, casing})

	total := 0.0
	for _, p := range parts {
		total += p.rise
	}
	rise := d.between(20, 70)
	for i := range parts {
		parts[i].rise *= rise / total
	}
	return parts
}

// fan has one to four steps, of which the last starts 2 to 12 °C under the limit.
func (d dice) fan(limitC float64) []fanStep {
	fan := make([]fanStep, 1+d.IntN(4))
	topC, apartC, hysteresisC, strongest := limitC-d.between(2, 12), d.between(4, 10), d.between(2, 6), d.between(0.45, 0.85)
	for i := range fan {
		onC := topC - apartC*float64(len(fan)-1-i)
		fan[i] = fanStep{onC: onC, offC: onC - hysteresisC, cooling: math.Pow(strongest, float64(i+1)/float64(len(fan)))}
	}
	return fan
}

// ladder has two to four variants, of which the best takes that long.
func (d dice) ladder(name string, latency float64) model {
	m := model{name: name, priority: 1, budget: 1 + 20*latency}
	count := pick(d, 2, 2, 3, 3, 4)
	quality := 90.0
	for i := range count {
		m.variants = append(m.variants, variant{name: fmt.Sprint("rung", i), quality: quality, latency: latency, power: d.between(0.75, 1.25)})
		quality -= d.between(2, 8)
		latency *= d.between(0.15, 0.55)
	}
	best, lightest := m.variants[0].quality, m.variants[count-1].quality
	for i := range m.variants {
		m.variants[i].worth = (m.variants[i].quality - lightest) / (best - lightest)
	}
	return m
}

// traffic keeps the best variants busy for 30 to 85% of the time.
func (d dice) traffic(c *Case) {
	rate, busy := d.ratio(3, 30), d.between(0.3, 0.85)
	switch c.Scenario {
	case "poisson":
		m := d.ladder("detector", min(busy, 0.65)/rate)
		c.addAt(d, m, func(float64) float64 { return d.ExpFloat64() / rate })
	case "bursts":
		spell := d.spells(d.between(10, 60), d.between(10, 60))
		c.add(d, d.ladder("detector", busy/rate), func(t float64) float64 { return rate * (0.2 + 0.8*spell(t)) })
	case "two-models":
		first, otherRate, share := d.between(0.3, 0.7), d.ratio(3, 30), min(busy, 0.75)
		detector := d.ladder("detector", first*share/rate)
		detector.priority = 1 + d.IntN(3)
		c.add(d, detector, func(float64) float64 { return rate })
		c.add(d, d.ladder("classifier", (1-first)*share/otherRate), func(float64) float64 { return otherRate })
	default:
		c.add(d, d.ladder("detector", busy/rate), func(float64) float64 { return rate })
	}
	c.sortRequests()
	brevity := 1.0
	if d.chance(0.4) { // the same heat comes of shorter runs, as on a GPU
		brevity = d.ratio(0.03, 1)
	}
	for _, m := range c.models {
		for i := range m.variants {
			m.variants[i].latency *= brevity
			m.variants[i].power /= brevity
		}
	}
	if d.chance(0.5) {
		c.stalls = d.between(0.2, 1) * min(0.9/(busy*brevity)-1, 2) / 2
	}
	if d.chance(0.2) {
		for i := range c.requests {
			c.requests[i].size = d.between(0.4, 1.6)
		}
	}
}

// weather changes the room by up to 8 °C, and has the board start steady at rest, or as cold as the air.
func (d dice) weather(c *Case) {
	b := &c.board
	changeC, begins := d.between(2, 8), c.seconds*d.between(0.3, 0.7)
	ramp := func(t, lasts float64) float64 { return min(max(t-begins, 0)/lasts, 1) }
	lasts, period := d.between(60, 300), d.between(300, 1500)
	draught := func(t float64) surroundings { return surroundings{airC: b.airC, draughtC: changeC * ramp(t, lasts)} }
	if len(b.parts) == 1 { // the air has no other way in
		draught = func(t float64) surroundings { return surroundings{airC: b.airC + changeC*ramp(t, lasts)} }
	}
	at := pick(d,
		func(float64) surroundings { return surroundings{airC: b.airC} },
		func(t float64) surroundings { return surroundings{airC: b.airC + changeC*ramp(t, step)} },
		func(t float64) surroundings { return surroundings{airC: b.airC + changeC*ramp(t, step)} },
		func(t float64) surroundings { return surroundings{airC: b.airC - changeC*ramp(t, step)} },
		draught,
		func(t float64) surroundings {
			return surroundings{airC: b.airC + changeC/2*math.Sin(2*math.Pi*t/period)}
		})
	c.surround(func(t float64) surroundings {
		s := at(t)
		s.cooling = 1
		return s
	})
	if d.chance(0.4) {
		c.start.nodes[len(b.parts)-1] = b.airC
		return
	}
	for range int(b.parts[len(b.parts)-1].tau * 2 / step) { // leakage and the fan settle
		c.start = b.advance(c.start, c.around[0], 0)
	}
}

func (c *Case) needsGoverning() bool {
	limitC := c.board.throttleC
	return c.canBeHeld() && peakC(c.unattended(lightest)) <= limitC-leastRoomC && peakC(c.unattended(best)) >= limitC+leastExcessC
}

// canBeHeld reports whether the lightest variants would bring the board down from its limit, however warm the room gets.
// Otherwise only a policy that knew the room's future could stay under it.
func (c *Case) canBeHeld() bool {
	b, load := &c.board, 0.0
	for _, q := range c.requests {
		load += c.heat(q, lightest(&c.models[q.model])) / float64(c.steps())
	}
	warmest := slices.MaxFunc(c.around, func(x, y surroundings) int { return cmp.Compare(x.airC+x.draughtC, y.airC+y.draughtC) })
	d, steadyC := b.dynamics(warmest, len(b.fan), b.throttleC), 0.0
	for i := range b.parts {
		steadyC += (d.gain[i]*(load+b.leakage) + d.inflow[i]) / (1 - d.keep[i])
	}
	return steadyC < b.throttleC
}

func peakC(states []state) float64 {
	highest := math.Inf(-1)
	for _, s := range states {
		highest = max(highest, s.celsius())
	}
	return highest
}
