// Package heatfit finds a board's time constants in a short record of its load and temperature,
// and says how far the record leaves them open.
package heatfit

import (
	"errors"
	"math"
	"slices"

	"edged/internal/protocol/boardreport"
)

const (
	// The time constants that are tried go from shortest to longest seconds, each ratio times the one before.
	shortest, longest, ratio = 0.2, 2000.0, 1.15
	// Two nodes are told apart only if they are this many steps apart, which is a factor of three.
	leastApart     = 8
	longestFast    = 40.0
	mostDelay      = 3.0
	delayStep      = 0.25
	hiddenConstant = 400.0 // of a heat sink or a case, which a short run barely warms

	// A model fits about as well as the best if its squared error is within this many variances of the best's.
	alike = 6.0
	// A second node must explain this many variances.
	significant = 15.0
	// leastNoiseC keeps a sensor without noise from making the ranges narrower than the model is true.
	leastNoiseC = 0.15
	// leftoverC is about how far from rest each node may be when the record starts.
	leftoverC = 4.0
	mostRiseC = 150.0
	// leastDoubt is the share by which a rise may be out because only some time constants are tried.
	leastDoubt = 0.05

	leastSamples = 40
)

// The reasons why a record has no model.
var (
	ErrShort    = errors.New("the run was too short to fit a model")
	ErrNoRise   = errors.New("the temperature did not rise clearly with the load")
	ErrMismatch = errors.New("the temperature did not follow the load alone, as when a fan switches or another program runs")
)

// Fit models the samples, which must be in order of time. It leaves SustainedRate to its caller.
func Fit(samples []boardreport.Sample) (*boardreport.Thermal, error) {
	if len(samples) < leastSamples {
		return nil, ErrShort
	}
	s := newSearch(samples)
	// What the first fit leaves tells how much the samples are worth, which weighs them against leftoverC.
	first, found := s.best()
	if !found {
		return nil, ErrNoRise
	}
	_, s.variance = s.errorOf(first)
	best, found := s.best()
	if !found {
		return nil, ErrNoRise
	}
	noise, _ := s.errorOf(best)
	swing := s.swingOf(best)
	switch {
	case swing < 1 || swing < 3*jitter(samples):
		return nil, ErrNoRise
	case noise > 2*jitter(samples) && noise > 0.08*swing && noise > 0.5:
		return nil, ErrMismatch
	}
	model := &boardreport.Thermal{IdleC: best.idleC(), DelaySeconds: best.table.delay, QuantumC: quantum(samples), NoiseC: noise}
	model.Nodes, model.SteadyC = s.ranges(best)
	return model, nil
}

// ranges gathers what all the models that fit about as well as best say.
func (s *search) ranges(best candidate) (nodes []boardreport.Node, steady boardreport.Estimate) {
	for i, constant := range best.nodes {
		nodes = append(nodes, boardreport.Node{RiseC: exactly(best.rise(i)), Seconds: exactly(s.constants[constant])})
	}
	steady = exactly(best.steadyC())
	bound := best.squares + alike*s.variance
	hidden, _ := slices.BinarySearch(s.constants, hiddenConstant)
	for c := range s.candidates() {
		if c.squares > bound {
			continue
		}
		slack := bound - c.squares
		widen(&steady, c.steadyC(), c.reach(slack, c.steadyWeights()))
		for i := 0; i < len(nodes) && len(c.nodes) == len(nodes); i++ {
			widen(&nodes[i].RiseC, c.rise(i), c.reach(slack, c.riseWeights(i)))
			widen(&nodes[i].Seconds, s.constants[c.nodes[i]], (ratio-1)*s.constants[c.nodes[i]])
		}
		// A part that is slower still would show only as a slight ramp, yet add much in the end.
		if c.nodes[len(c.nodes)-1] > hidden-leastApart {
			continue
		}
		if three, ok := s.solve(c.table, append(slices.Clone(c.nodes), hidden)); ok && three.squares < bound {
			steady.High = max(steady.High, three.steadyC()+three.reach(min(bound-three.squares, alike*s.variance), three.steadyWeights()))
		}
	}
	widen(&steady, steady.Value, leastDoubt*(steady.Value-best.idleC()))
	for i := range nodes {
		widen(&nodes[i].RiseC, best.rise(i), leastDoubt*best.rise(i))
		clip(&nodes[i].Seconds, shortest/ratio, longest)
		clip(&nodes[i].RiseC, 0, mostRiseC)
		nodes[i].RiseC.Open = nodes[i].RiseC.Open || nodes[i].Seconds.Open
	}
	clip(&steady, best.idleC(), best.idleC()+mostRiseC)
	return nodes, steady
}

func exactly(value float64) boardreport.Estimate {
	return boardreport.Estimate{Value: value, Low: value, High: value}
}

func widen(e *boardreport.Estimate, centre, reach float64) {
	e.Low = min(e.Low, centre-reach)
	e.High = max(e.High, centre+reach)
}

// clip keeps a range within the search, and marks it if it reaches the top.
func clip(e *boardreport.Estimate, low, high float64) {
	e.Open = e.High >= high
	e.Low = min(max(e.Low, low), e.Value)
	e.High = max(min(e.High, high), e.Value)
}

// jitter is the sensor's own noise, from the second differences, which a steady rise does not reach.
func jitter(samples []boardreport.Sample) float64 {
	var squares float64
	for i := 2; i < len(samples); i++ {
		bend := samples[i].Celsius - 2*samples[i-1].Celsius + samples[i-2].Celsius
		squares += min(bend*bend, 9) // a fast board's jumps are not noise
	}
	return math.Sqrt(squares / 6 / float64(len(samples)-2))
}

// quantum is the least difference between two readings.
func quantum(samples []boardreport.Sample) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s.Celsius)
	}
	slices.Sort(values)
	values = slices.Compact(values)
	least := values[len(values)-1] - values[0]
	for i := 1; i < len(values); i++ {
		least = min(least, values[i]-values[i-1])
	}
	return least
}
