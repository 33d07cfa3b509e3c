// Package thermal runs the production governor on simulated boards, in virtual time,
// beside no governor, a threshold and an oracle.
package thermal

import "math"

const maxParts = 4

// board is a thermal model whose temperature is the sum of its parts'.
// Temperatures are in °C, times in seconds, and heat is a share of the full load's.
type board struct {
	name      string
	throttleC float64
	airC      float64 // inside a case, where the board needs a governor
	idleRise  float64
	parts     []part // the die first, and last the part that the air cools
	sensor    sensor

	// leakage is the heat that leaks at the throttle point. It doubles with every leakageDoublesC.
	leakage, leakageDoublesC float64
	fan                      []fanStep // the slowest first
	// silent boards neither slow down at the limit nor say so, as when the limit is one that the owner set.
	silent bool
	// measured boards have the air that they were measured in, and no other.
	measured bool
}

// part moves towards rise times the load, with the time constant tau.
type part struct {
	rise, tau float64 // with no fan
	fanned    bool
}

// fanStep starts at onC, and lasts until the board has cooled to offC.
type fanStep struct{ onC, offC, cooling float64 }

// sensor takes a new reading every so many steps. Zero is every step.
type sensor struct {
	noise, quantum, delay float64
	every                 int
}

// The Pi 4 is a fit to a published trace, and the Orin Nano to published measurements with its fan
// off. No time constants are published for the Pi 5, so it has the Pi 4's. The sensors are assumptions.
var boards = []board{
	{name: "pi4", throttleC: 80, airC: 45, idleRise: 25, parts: twoParts(9, 5, 16, 95), sensor: sensor{noise: 0.3, quantum: 0.5, delay: 0.7}},
	{name: "pi5", throttleC: 80, airC: 32, idleRise: 34, parts: twoParts(12, 5, 22, 95), sensor: sensor{noise: 0.3, quantum: 0.55, delay: 0.7}},
	{name: "orin-nano", throttleC: 99, airC: 52, idleRise: 38, parts: twoParts(0, 5, 21, 396), sensor: sensor{noise: 0.2, quantum: 0.25, delay: 0.7}},
}

func twoParts(fastRise, fastTau, slowRise, slowTau float64) []part {
	return []part{{rise: fastRise, tau: fastTau}, {rise: slowRise, tau: slowTau, fanned: true}}
}

// surroundings are what a scenario does to the board at one moment.
type surroundings struct {
	airC     float64
	cooling  float64 // scales the resistance to the air: 1 with no fan
	foreign  float64 // the load of other processes
	draughtC float64 // a change in the air that reaches the die as quickly as the die's own heat does
}

// nodes are the temperatures of a board's parts.
type nodes [maxParts]float64

func (n nodes) celsius() float64 { return n[0] + n[1] + n[2] + n[3] }

func (n nodes) dot(m nodes) float64 { return n[0]*m[0] + n[1]*m[1] + n[2]*m[2] + n[3]*m[3] }

// dynamics is one time step of the board: each node keeps part of its heat, and gains from the load.
type dynamics struct {
	keep, gain nodes
	inflow     nodes   // from the air and the idle board
	foreign    float64 // heat that is not the models'
	leak       float64 // more of that for each degree
}

// dynamics takes the leakage as its tangent at nearC, which is exact there and too little anywhere else.
func (b *board) dynamics(s surroundings, fanLevel int, nearC float64) dynamics {
	if fanLevel > 0 {
		s.cooling *= b.fan[fanLevel-1].cooling
	}
	d := dynamics{foreign: s.foreign}
	for i, p := range b.parts {
		if p.fanned {
			p.rise *= s.cooling
			p.tau *= s.cooling
		}
		d.keep[i] = math.Exp(-step / p.tau)
		d.gain[i] = (1 - d.keep[i]) * p.rise
	}
	last := len(b.parts) - 1
	d.inflow[last] = (1 - d.keep[last]) * b.idleC(s)
	d.inflow[0] += (1 - d.keep[0]) * s.draughtC
	if b.leakage > 0 {
		leakage := b.leakage * math.Exp2(min(nearC-b.throttleC, runawayC)/b.leakageDoublesC)
		d.leak = leakage * math.Ln2 / b.leakageDoublesC
		d.foreign += leakage - d.leak*nearC
	}
	return d
}

// Leakage stops growing this far over the limit, where a real board would have switched off.
const runawayC = 20

func (b *board) idleC(s surroundings) float64 { return s.airC + b.idleRise*s.cooling }

func (d *dynamics) next(n nodes, load float64) nodes {
	n = d.respond(n, load+d.foreign)
	for i := range n {
		n[i] += d.inflow[i]
	}
	return n
}

// respond is next for the difference between two runs.
func (d *dynamics) respond(n nodes, load float64) nodes {
	load += d.leak * n.celsius()
	for i := range n {
		n[i] = d.keep[i]*n[i] + d.gain[i]*load
	}
	return n
}

// back carries the price of each node's heat after the step to before it.
func (d *dynamics) back(prices nodes) nodes {
	leaked := d.leak * d.gain.dot(prices)
	for i := range prices {
		prices[i] = d.keep[i]*prices[i] + leaked
	}
	return prices
}

// state is a board at one moment.
type state struct {
	nodes
	fanLevel int
}

func (b *board) advance(s state, around surroundings, load float64) state {
	celsius := s.celsius()
	for s.fanLevel < len(b.fan) && celsius >= b.fan[s.fanLevel].onC {
		s.fanLevel++
	}
	for s.fanLevel > 0 && celsius <= b.fan[s.fanLevel-1].offC {
		s.fanLevel--
	}
	d := b.dynamics(around, s.fanLevel, celsius)
	s.nodes = d.next(s.nodes, load)
	return s
}

// speed falls as a Pi 5's is said to: by 37% at 5 °C over the throttle point.
func (b *board) speed(celsius float64) float64 {
	if celsius < b.throttleC || b.silent {
		return 1
	}
	return max(0.85-0.044*(celsius-b.throttleC), 0.3)
}
