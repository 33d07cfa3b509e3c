package thermal

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	duration = 3600.0 // of each run, in seconds
	step     = 0.25   // of the board's physics
	steps    = int(duration / step)

	fanCooling = 0.55 // a Pi 5's cooler takes about this much off its rise
)

// Scenarios names what can happen to a board.
var Scenarios = []string{"camera", "bursts", "afternoon", "fan-failure", "other-process", "two-models"}

// Boards names the board models.
func Boards() (names []string) {
	for _, b := range boards {
		names = append(names, b.name)
	}
	return names
}

type variant struct {
	name           string
	quality, worth float64 // worth is 1 for the best and 0 for the lightest
	latency, power float64 // power is relative to the board's full load
}

type model struct {
	name     string
	priority int
	budget   float64
	variants []variant
	requests int
}

type request struct {
	at    float64
	model int
	size  float64 // times the variant's latency
}

// Case is one board in one scenario, with its whole future drawn.
type Case struct {
	Scenario string
	Seed     uint64

	spread    float64
	uncounted bool // the policy gets no accounts of processor time
	board     board
	models    []model
	requests  []request  // in order of arrival
	dynamics  []dynamics // of each step
	start     nodes
}

// Board names the case's board model.
func (c *Case) Board() string { return c.board.name }

// NewCase draws a case. Each parameter is its usual value times a number within 1 ± spread.
func NewCase(boardName, scenario string, seed uint64, spread float64) (*Case, error) {
	i := slices.Index(Boards(), boardName)
	switch {
	case i < 0:
		return nil, fmt.Errorf("there is no board %q: use %s", boardName, strings.Join(Boards(), ", "))
	case !slices.Contains(Scenarios, scenario):
		return nil, fmt.Errorf("there is no scenario %q: use %s", scenario, strings.Join(Scenarios, ", "))
	}
	return newCase(boards[i], scenario, seed, spread), nil
}

// dice draws a case's numbers.
type dice struct {
	*rand.Rand
	spread float64
}

func (d dice) between(low, high float64) float64 { return low + (high-low)*d.Float64() }

func (d dice) vary(usual float64) float64 { return usual * d.between(1-d.spread, 1+d.spread) }

func newCase(b board, scenario string, seed uint64, spread float64) *Case {
	d := dice{rand.New(rand.NewPCG(seed, 1)), spread}
	for _, p := range []*float64{&b.idleRise, &b.fastRise, &b.slowRise, &b.fastTau, &b.slowTau, &b.noise, &b.quantum, &b.delay} {
		*p = d.vary(*p)
	}
	b.airC += d.between(-4, 4)
	c := &Case{Scenario: scenario, Seed: seed, spread: spread, board: b, dynamics: make([]dynamics, steps)}

	detector := d.model("detector", 0.065, 50.2, 44.9, 37.3)
	switch scenario {
	case "bursts":
		busy := d.spells(40, 30)
		c.add(d, detector, func(t float64) float64 { return 2 + 8*busy(t) })
	case "two-models":
		detector.priority = 3
		c.add(d, detector, func(float64) float64 { return 5 })
		c.add(d, d.model("classifier", 0.05, 80.3, 77.1, 69.8), func(float64) float64 { return 6 })
	default:
		c.add(d, detector, func(float64) float64 { return 10 })
	}
	slices.SortFunc(c.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })

	at := d.surroundings(b, scenario)
	c.start = nodes{0, b.idleC(at(0))}
	for i := range c.dynamics {
		c.dynamics[i] = b.dynamics(at(float64(i) * step))
	}
	return c
}

// model is a family of three sizes, each a few points less accurate and far cheaper than the last.
func (d dice) model(name string, latency float64, qualities ...float64) model {
	m, last := model{name: name, priority: 1, budget: 0.25}, qualities[len(qualities)-1]
	latency = d.vary(latency)
	for i, quality := range qualities {
		m.variants = append(m.variants, variant{[]string{"large", "medium", "small"}[i],
			quality, (quality - last) / (qualities[0] - last), latency, (1 + d.vary(1)) / 2})
		latency *= d.vary(0.4)
	}
	return m
}

func (c *Case) add(d dice, m model, rate func(t float64) float64) {
	for t := d.Float64(); t < duration-2; t += d.between(0.9, 1.1) / rate(t) {
		c.requests = append(c.requests, request{t, len(c.models), d.between(0.92, 1.08)})
		m.requests++
	}
	c.models = append(c.models, m)
}

// spells is 0, then 1, and so on, for random times of about these lengths.
func (d dice) spells(off, on float64) func(t float64) float64 {
	var edges []float64
	for t, lengths := 0.0, [2]float64{d.vary(off), d.vary(on)}; t < duration; edges = append(edges, t) {
		t += lengths[len(edges)%2] * d.between(0.3, 1.7)
	}
	return func(t float64) float64 {
		passed, _ := slices.BinarySearch(edges, t)
		return float64(passed % 2)
	}
}

func (d dice) surroundings(b board, scenario string) func(t float64) surroundings {
	switch scenario {
	case "afternoon":
		swing := d.vary(10)
		return func(t float64) surroundings {
			return surroundings{b.airC + swing*(math.Pow(math.Sin(math.Pi*t/duration), 2)-0.7), 1, 0}
		}
	case "fan-failure":
		fails := d.vary(1200)
		return func(t float64) surroundings {
			if t < fails {
				return surroundings{b.airC, fanCooling, 0}
			}
			return surroundings{b.airC, 1, 0}
		}
	case "other-process":
		running, load := d.spells(500, 400), d.vary(0.25)
		return func(t float64) surroundings { return surroundings{b.airC - 3, 1, load * running(t)} }
	}
	return func(float64) surroundings { return surroundings{b.airC, 1, 0} }
}

// worth is what answering a request on that variant adds to a run's quality, which is at most 1.
func (c *Case) worth(model, variant int) float64 {
	priorities := 0
	for _, m := range c.models {
		priorities += m.priority
	}
	m := &c.models[model]
	return m.variants[variant].worth * float64(m.priority) / float64(priorities*m.requests)
}
