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
	hour = 3600.0 // the length of a scenario, in seconds
	step = 0.25   // of the board's physics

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
	requests  []request // in order of arrival
	// stalls is how long runs wait for the processor, on average and as a share of their time. Waiting makes no heat.
	stalls float64
	// peaksCount is set if the die's peaks between two steps count as time over the limit.
	peaksCount bool
	seconds    float64
	around     []surroundings // at each step
	start      state
}

func (c *Case) steps() int { return len(c.around) }

// Board names the case's board model.
func (c *Case) Board() string { return c.board.name }

// NewCase draws a case. Each parameter is its usual value times a number within 1 ± spread.
func NewCase(boardName, scenario string, seed uint64, spread float64) (*Case, error) {
	i := slices.Index(Boards(), boardName)
	switch {
	case boardName == Random:
		return randomCase(seed), nil
	case i < 0:
		return nil, fmt.Errorf("there is no board %q: use %s or %s", boardName, strings.Join(Boards(), ", "), Random)
	}
	if err := checkScenario(scenario); err != nil {
		return nil, err
	}
	return newCase(boards[i], scenario, seed, spread), nil
}

func checkScenario(name string) error {
	if !slices.Contains(Scenarios, name) {
		return fmt.Errorf("there is no scenario %q: use %s", name, strings.Join(Scenarios, ", "))
	}
	return nil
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
	b.parts = slices.Clone(b.parts)
	fast, slow := &b.parts[0], &b.parts[len(b.parts)-1]
	for _, p := range []*float64{&b.idleRise, &fast.rise, &slow.rise, &fast.tau, &slow.tau, &b.sensor.noise, &b.sensor.quantum, &b.sensor.delay} {
		*p = d.vary(*p)
	}
	if warmer := d.between(-4, 4); !b.measured {
		b.airC += warmer
	}
	c := &Case{Scenario: scenario, Seed: seed, spread: spread, board: b, seconds: hour}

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
	c.sortRequests()
	c.surround(d.surroundings(b, scenario))
	return c
}

func (c *Case) sortRequests() {
	slices.SortFunc(c.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })
}

// surround sets the board's future, and starts it steady at rest.
func (c *Case) surround(at func(t float64) surroundings) {
	c.around = make([]surroundings, int(c.seconds/step))
	for i := range c.around {
		c.around[i] = at(float64(i) * step)
	}
	c.start.nodes[len(c.board.parts)-1] = c.board.idleC(c.around[0])
}

func best(*model) int { return 0 }

func lightest(m *model) int { return len(m.variants) - 1 }

// heat is the load of a request on that variant, if it all fell within one step.
func (c *Case) heat(q request, variant int) float64 {
	v := c.models[q.model].variants[variant]
	return q.size * v.latency * v.power / step
}

// unattended is the board after each step, if every model keeps to one variant and nothing slows it.
func (c *Case) unattended(variant func(*model) int) []state {
	loads := make([]float64, c.steps())
	for _, q := range c.requests {
		loads[int(q.at/step)] += c.heat(q, variant(&c.models[q.model]))
	}
	states, s := make([]state, c.steps()), c.start
	for i := range states {
		s = c.board.advance(s, c.around[i], loads[i])
		states[i] = s
	}
	return states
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

// add gives a model requests at nearly even intervals.
func (c *Case) add(d dice, m model, rate func(t float64) float64) {
	c.addAt(d, m, func(t float64) float64 { return d.between(0.9, 1.1) / rate(t) })
}

func (c *Case) addAt(d dice, m model, interval func(t float64) float64) {
	for t := d.Float64(); t < c.seconds-2; t += interval(t) {
		c.requests = append(c.requests, request{t, len(c.models), d.between(0.92, 1.08)})
		m.requests++
	}
	c.models = append(c.models, m)
}

// spells is 0, then 1, and so on, for random times of about these lengths.
func (d dice) spells(off, on float64) func(t float64) float64 {
	var edges []float64
	for t, lengths := 0.0, [2]float64{d.vary(off), d.vary(on)}; t < hour; edges = append(edges, t) {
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
			return surroundings{airC: b.airC + swing*(math.Pow(math.Sin(math.Pi*t/hour), 2)-0.7), cooling: 1}
		}
	case "fan-failure":
		fails := d.vary(1200)
		return func(t float64) surroundings {
			if t < fails {
				return surroundings{airC: b.airC, cooling: fanCooling}
			}
			return surroundings{airC: b.airC, cooling: 1}
		}
	case "other-process":
		running, load := d.spells(500, 400), d.vary(0.25)
		return func(t float64) surroundings {
			return surroundings{airC: b.airC - 3, cooling: 1, foreign: load * running(t)}
		}
	}
	return func(float64) surroundings { return surroundings{airC: b.airC, cooling: 1} }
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
