package heatfit

import (
	"iter"
	"math"
	"slices"

	"edged/internal/protocol/boardreport"
)

// search tries each delay with each one or two time constants. Given those, the model is linear in the
// rest: the idle temperature, and for each node its rise and what it had left over at the start.
type search struct {
	samples   []boardreport.Sample
	constants []float64
	tables    []*table
	// variance is that of a sample's error, raised to allow for errors that last over several samples.
	variance float64
}

// table has every column that a model with one delay can use, and their products with each other.
type table struct {
	delay    float64
	columns  [][]float64
	products [][]float64 // filled as they are needed
}

// The first two columns of a table. Each time constant then has its response to the load, and its decay.
const readingsColumn, onesColumn = 0, 1

func responseColumn(constant int) int { return 2 + 2*constant }
func decayColumn(constant int) int    { return 3 + 2*constant }

func newSearch(samples []boardreport.Sample) *search {
	s := &search{samples: samples, variance: math.Pow(max(jitter(samples), leastNoiseC), 2)}
	column := func(at func(boardreport.Sample) float64) (values []float64) {
		for _, sample := range samples {
			values = append(values, at(sample))
		}
		return values
	}
	var responses, decays [][]float64
	for constant := shortest; constant <= longest; constant *= ratio {
		s.constants = append(s.constants, constant)
		responses = append(responses, s.response(constant))
		decays = append(decays, column(func(at boardreport.Sample) float64 { return math.Exp((samples[0].Seconds - at.Seconds) / constant) }))
	}
	readings := column(func(at boardreport.Sample) float64 { return at.Celsius })
	ones := slices.Repeat([]float64{1}, len(samples))
	for delay := 0.0; delay <= mostDelay; delay += delayStep {
		t := &table{delay: delay, columns: [][]float64{readings, ones}}
		for i := range s.constants {
			t.columns = append(t.columns, s.delayed(responses[i], delay), decays[i])
		}
		for range t.columns {
			t.products = append(t.products, make([]float64, len(t.columns)))
		}
		s.tables = append(s.tables, t)
	}
	return s
}

// response is how far a node has come, at each sample, towards its rise at full load.
func (s *search) response(constant float64) []float64 {
	x := make([]float64, len(s.samples))
	for i := 1; i < len(x); i++ {
		kept := math.Exp((s.samples[i-1].Seconds - s.samples[i].Seconds) / constant)
		x[i] = kept*x[i-1] + (1-kept)*s.samples[i].Load
	}
	return x
}

func (s *search) delayed(x []float64, delay float64) []float64 {
	late, next := make([]float64, len(x)), 0
	for i, sample := range s.samples {
		at := sample.Seconds - delay
		for s.samples[next].Seconds < at {
			next++
		}
		if next > 0 {
			before, after := s.samples[next-1].Seconds, s.samples[next].Seconds
			late[i] = x[next-1] + (x[next]-x[next-1])*(at-before)/(after-before)
		}
	}
	return late
}

func (t *table) product(a, b int) float64 {
	if t.products[a][b] == 0 {
		t.products[a][b] = dot(t.columns[a], t.columns[b])
		t.products[b][a] = t.products[a][b]
	}
	return t.products[a][b]
}

// candidate is the least-squares model for one delay and some time constants.
type candidate struct {
	table *table
	nodes []int // indices of the search's constants
	// weights go with columns: the idle temperature, and then each node's rise and leftover.
	columns []int
	weights []float64
	normal  cholesky
	squares float64
}

func (s *search) solve(t *table, nodes []int) (c candidate, ok bool) {
	c = candidate{table: t, nodes: nodes, columns: []int{onesColumn}}
	for _, constant := range nodes {
		c.columns = append(c.columns, responseColumn(constant), decayColumn(constant))
	}
	c.normal, ok = factor(len(c.columns), func(i, j int) float64 {
		product := t.product(c.columns[i], c.columns[j])
		if isLeftover := i > 0 && i%2 == 0; isLeftover && i == j {
			product += s.variance / (leftoverC * leftoverC)
		}
		return product
	})
	if !ok {
		return c, false
	}
	explained := make([]float64, len(c.columns))
	for i, column := range c.columns {
		explained[i] = t.product(column, readingsColumn)
	}
	c.weights = c.normal.solve(explained)
	c.squares = t.product(readingsColumn, readingsColumn) - dot(c.weights, explained)
	return c, true
}

// candidates yields the models in which every node warms with the load, by an amount that a board can.
func (s *search) candidates() iter.Seq[candidate] {
	var choices [][]int
	for fast := range s.constants {
		choices = append(choices, []int{fast})
		for slow := fast + leastApart; slow < len(s.constants) && s.constants[fast] <= longestFast; slow++ {
			choices = append(choices, []int{fast, slow})
		}
	}
	return func(yield func(candidate) bool) {
		for _, t := range s.tables {
			for _, nodes := range choices {
				if c, ok := s.solve(t, nodes); ok && c.isPhysical() && !yield(c) {
					return
				}
			}
		}
	}
}

// best takes one node, unless two fit significantly better.
func (s *search) best() (candidate, bool) {
	var best candidate
	least := math.Inf(1)
	for c := range s.candidates() {
		if cost := c.squares + significant*s.variance*float64(len(c.nodes)); cost < least {
			best, least = c, cost
		}
	}
	return best, best.table != nil
}

// errorOf returns the deviation of what a model leaves, and the variance with which to judge differences between models.
func (s *search) errorOf(c candidate) (deviation, variance float64) {
	left := slices.Clone(c.table.columns[readingsColumn])
	for k, column := range c.columns {
		for i, v := range c.table.columns[column] {
			left[i] -= c.weights[k] * v
		}
	}
	// Errors that run together are worth fewer samples, by the sum of their covariances up to the first that is not positive.
	own := dot(left, left)
	lasting := own
	for lag := 1; lag < len(left)/4 && dot(left[lag:], left) > 0; lag++ {
		lasting += 2 * dot(left[lag:], left)
	}
	count := float64(len(left))
	return math.Sqrt(own / count), max(lasting/count, leastNoiseC*leastNoiseC)
}

// swingOf is the most that the load added during the record.
func (s *search) swingOf(c candidate) (swing float64) {
	for at := range s.samples {
		var added float64
		for i, constant := range c.nodes {
			added += c.rise(i) * c.table.columns[responseColumn(constant)][at]
		}
		swing = max(swing, added)
	}
	return swing
}

func (c candidate) idleC() float64        { return c.weights[0] }
func (c candidate) rise(node int) float64 { return c.weights[1+2*node] }
func (c candidate) steadyC() float64      { return dot(c.weights, c.steadyWeights()) }

func (c candidate) isPhysical() bool {
	const coldestC, hottestC = -60, 150
	for i := range c.nodes {
		if c.rise(i) <= 0 || c.rise(i) > mostRiseC {
			return false
		}
	}
	return c.idleC() > coldestC && c.idleC() < hottestC
}

func (c candidate) riseWeights(node int) []float64 {
	picks := make([]float64, len(c.weights))
	picks[1+2*node] = 1
	return picks
}

func (c candidate) steadyWeights() []float64 {
	picks := make([]float64, len(c.weights))
	picks[0] = 1
	for i := range c.nodes {
		picks[1+2*i] = 1
	}
	return picks
}

// reach is how far a sum of the model's weights can move before the squared error grows by slack.
func (c candidate) reach(slack float64, picks []float64) float64 {
	return math.Sqrt(slack * max(dot(picks, c.normal.solve(picks)), 0))
}
