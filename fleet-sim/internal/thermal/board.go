// Package thermal runs the production governor on simulated boards, in virtual time,
// beside no governor, a threshold and an oracle.
package thermal

import "math"

// board is a thermal model: a fast node for the die and a slow one for all the rest.
// Temperatures are in °C and times in seconds.
type board struct {
	name               string
	throttleC          float64
	airC               float64 // inside a case, where the board needs a governor
	idleRise           float64
	fastRise, slowRise float64 // at full load, with no fan
	fastTau, slowTau   float64

	noise, quantum, delay float64 // of the sensor
}

// The Pi 4 is a fit to a published trace, and the Orin Nano to published measurements with its fan
// off. No time constants are published for the Pi 5, so it has the Pi 4's. The sensors are assumptions.
var boards = []board{
	{name: "pi4", throttleC: 80, airC: 45, idleRise: 25, fastRise: 9, fastTau: 5, slowRise: 16, slowTau: 95, noise: 0.3, quantum: 0.5, delay: 0.7},
	{name: "pi5", throttleC: 80, airC: 32, idleRise: 34, fastRise: 12, fastTau: 5, slowRise: 22, slowTau: 95, noise: 0.3, quantum: 0.55, delay: 0.7},
	{name: "orin-nano", throttleC: 99, airC: 52, idleRise: 38, fastTau: 5, slowRise: 21, slowTau: 396, noise: 0.2, quantum: 0.25, delay: 0.7},
}

// surroundings are what a scenario does to the board at one moment.
type surroundings struct {
	airC    float64
	cooling float64 // scales the resistance to the air: 1 with no fan
	foreign float64 // the load of other processes
}

// dynamics is one time step of the board: each node keeps part of its heat, and gains from the load.
type dynamics struct {
	keep, gain [2]float64
	foreign    float64
	inflow     float64 // to the slow node, from the air and the idle board
}

func (b board) dynamics(s surroundings) dynamics {
	fast, slow := math.Exp(-step/b.fastTau), math.Exp(-step/(b.slowTau*s.cooling))
	return dynamics{keep: [2]float64{fast, slow}, gain: [2]float64{(1 - fast) * b.fastRise, (1 - slow) * b.slowRise * s.cooling},
		foreign: s.foreign, inflow: (1 - slow) * b.idleC(s)}
}

func (b board) idleC(s surroundings) float64 { return s.airC + b.idleRise*s.cooling }

type nodes [2]float64

func (n nodes) celsius() float64 { return n[0] + n[1] }

func (d *dynamics) next(n nodes, load float64) nodes {
	load += d.foreign
	return nodes{d.keep[0]*n[0] + d.gain[0]*load, d.keep[1]*n[1] + d.gain[1]*load + d.inflow}
}

// speed falls as a Pi 5's is said to: by 37% at 5 °C over the throttle point.
func (b board) speed(celsius float64) float64 {
	if celsius < b.throttleC {
		return 1
	}
	return max(0.85-0.044*(celsius-b.throttleC), 0.3)
}
