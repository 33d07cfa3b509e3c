package thermal

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"edged/agent/governor"
)

const budgetWindow = int(10 / step)

// All but one board in twenty must keep to this share of the budget over every window.
// A sensor that samples one instant in every 5 s can mislead the governor for longer.
const mostInWindow = 1.15

// budgeted gives a policy a cool board, a power budget, and a slow, noisy power sensor.
type budgeted struct {
	governor.Policy
	dice
	of                  *Case
	idleW, fullW, limit float64
	sensor              sensor  // whose noise is a share of the reading
	averagesOver        float64 // seconds
	cycle               time.Duration

	averaged, reading float64
	watts             []float64 // in each step
}

func (b *budgeted) Step(now time.Duration, r governor.Reading) governor.Decision {
	watts := b.idleW
	for m, load := range r.Models {
		for v, variant := range load.Variants {
			watts += b.fullW * b.of.models[m].variants[v].power * variant.Busy.Seconds() / step
		}
	}
	if b.watts == nil {
		b.averaged = watts
	}
	b.averaged += (watts - b.averaged) * (1 - math.Exp(-step/b.averagesOver))
	if len(b.watts)%b.sensor.every == 0 {
		b.reading = b.sensor.quantum * math.Round(b.averaged*(1+b.sensor.noise*b.NormFloat64())/b.sensor.quantum)
	}
	b.watts = append(b.watts, watts)
	r.Celsius, r.Throttled, r.Cycle = 20, false, b.cycle
	r.HasPower, r.Watts, r.LimitW = true, b.reading, b.limit
	return b.Policy.Step(now, r)
}

// newBudgeted sets the budget between the lightest variants' draw, at 0, and the best's, at 1.
func newBudgeted(seed uint64, between float64) *budgeted {
	c := randomCase(2 * seed)
	c.stalls, c.board.silent = 0, true
	d := dice{Rand: rand.New(rand.NewPCG(seed, 5))}
	b := &budgeted{dice: d, of: c, idleW: d.between(2, 8), averagesOver: d.ratio(0.05, 5)}
	b.fullW = b.idleW * d.between(1, 4)
	b.sensor = sensor{noise: d.between(0.01, 0.08), quantum: pick(d, 0.001, 0.01, 0.1), every: pick(d, 1, 1, 4, 8, 20)}
	low, high := b.meanW(lightest), b.meanW(best)
	b.limit = low + between*(high-low)
	return b
}

func (b *budgeted) meanW(variant func(*model) int) float64 {
	watts := b.idleW
	for _, q := range b.of.requests {
		watts += b.fullW * b.of.heat(q, variant(&b.of.models[q.model])) / float64(b.of.steps())
	}
	return watts
}

// drawn is the mean power after the first half minute, and the highest over 10 s, as shares of the budget.
func (b *budgeted) drawn() (mean, highest float64) {
	settled := b.watts[3*budgetWindow:]
	window := 0.0
	for i, watts := range settled {
		mean += watts / b.limit / float64(len(settled))
		window += watts
		if i >= budgetWindow {
			window -= settled[i-budgetWindow]
			highest = max(highest, window/b.limit/float64(budgetWindow))
		}
	}
	return mean, highest
}

func TestAPowerBudgetIsHeldAndUsed(t *testing.T) { expectBudgets(t, 6) }

func expectBudgets(t *testing.T, boards int) {
	for _, way := range []struct {
		name      string
		cycle     time.Duration
		paced     bool
		leastUsed float64
	}{{"mixing", 0, false, 0.94}, {"taking turns", governor.Cycle, false, 0.9}, {"pacing", 0, true, 0.94}} {
		var used, mostMean, mostWindow float64
		steady, spiky := 0, 0
		for seed := range uint64(boards) {
			b := newBudgeted(evaluationSeed+seed, 0.3+0.1*float64(seed%5))
			if way.paced { // the lightest variants become the only ones, and are too much
				for m := range b.of.models {
					b.of.models[m].variants = b.of.models[m].variants[:1]
				}
				b.limit = (b.idleW + b.meanW(best)) / 2
			}
			b.cycle = way.cycle
			b.of.run(b, false)
			mean, highest := b.drawn()
			mostMean, mostWindow = max(mostMean, mean), max(mostWindow, highest)
			if b.of.Scenario != "bursts" {
				used, steady = used+mean, steady+1
			}
			count(&spiky, highest > mostInWindow)
			if mean > 1 {
				t.Errorf("%s, seed %d: drew %.3f of the budget, and %.3f over 10 s", way.name, seed, mean, highest)
			}
		}
		used /= float64(steady)
		t.Logf("%s: steady loads draw %.1f%% of the budget; at worst a board draws %.1f%%, and %.1f%% over 10 s; %d pass %.0f%%",
			way.name, 100*used, 100*mostMean, 100*mostWindow, spiky, 100*mostInWindow)
		if spiky > boards/20 {
			t.Errorf("%s lets too many boards pass the budget for 10 s", way.name)
		}
		if used < way.leastUsed {
			t.Errorf("%s leaves too much of the budget unused", way.name)
		}
	}
}
