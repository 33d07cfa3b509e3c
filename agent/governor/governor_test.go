package governor

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const limitC = 75

// bench gives a policy steady requests, and whatever readings a test sets.
type bench struct {
	Policy
	Reading
	Decision
	now               time.Duration
	latency           map[string][]time.Duration
	rate              float64    // requests a second, to each model
	idle              string     // but for this one
	board             *fakeBoard // nil leaves the temperature as set
	stalls            *rand.Rand // if set, runs also wait for the processor, which makes no heat
	events            []Event
	switches          int
	unanswered        time.Duration
	flips, lastAnswer int    // changes of variant from one of its answers to the next
	answers           [3]int // of the first model, by variant
}

func newBench() *bench {
	b := &bench{Reading: Reading{HasSensor: true, Celsius: 50, LimitC: limitC}, rate: 8, latency: map[string][]time.Duration{}}
	b.add("m", 1)
	return b
}

func (b *bench) add(name string, priority int) {
	b.latency[name] = []time.Duration{50 * time.Millisecond, 20 * time.Millisecond, 8 * time.Millisecond}
	l := Load{Name: name, Priority: priority}
	for i, variant := range []string{"large", "medium", "small"} {
		l.Variants = append(l.Variants, Variant{Name: variant, WarmUp: b.latency[name][i], Bytes: 100 << 20 >> i})
	}
	b.Reading.Models = append(b.Reading.Models, l)
}

func (b *bench) model() *Load { return &b.Reading.Models[0] }

func (b *bench) variant() int { return b.Decision.Models[0].Variant }

func (b *bench) step() {
	busy, count := 0.0, int(b.rate*(b.now+Period).Seconds())-int(b.rate*b.now.Seconds())
	for i, choice := range b.Decision.Models {
		l := &b.Reading.Models[i]
		if l.Name == b.idle {
			continue
		}
		*l = Load{Name: l.Name, Priority: l.Priority, Budget: l.Budget, Pin: l.Pin, Sticky: l.Sticky, Variants: l.Variants,
			First: choice.First, Arrived: count, Answered: count}
		busy += b.answer(l, choice)
	}
	if b.HasPower {
		b.Watts = 3 + 6*busy
	}
	if b.board != nil {
		b.Throttled = b.board.celsius() >= limitC
		b.Celsius = b.board.step(busy)
	}
	before := b.Decision
	b.now += Period
	b.Decision = b.Step(b.now, b.Reading)
	b.events = append(b.events, b.Events...)
	if before.Models != nil && before.Models[0].Variant != b.variant() {
		b.switches++
	}
}

// answer runs a step's requests, and returns the load.
func (b *bench) answer(l *Load, choice Choice) (load float64) {
	for v := range l.Variants {
		l.Variants[v].Busy, l.Variants[v].Answered, l.Variants[v].Took = 0, 0, 0
	}
	left := time.Duration(b.Duty * float64(Period))
	for i := range l.Arrived {
		variant := choice.For(i)
		v, each := &l.Variants[variant], b.latency[l.Name][variant]
		ran := min(each, left)
		left -= ran
		load += ran.Seconds() / Period.Seconds() * b.board.powerOf(variant)
		v.Busy += ran
		if b.unanswered += ran; b.unanswered >= each { // a board that cannot keep up answers only what it has time for
			v.Answered, v.Took, b.unanswered = v.Answered+1, v.Took+each, b.unanswered-each
		}
		if b.stalls != nil && i == 0 {
			stall := time.Duration(float64(each) * math.Exp(1.5*b.stalls.NormFloat64()) / 2)
			v.Busy, v.Took = min(v.Busy+stall, Period), v.Took+stall
		}
		l.Slowest = max(l.Slowest, each)
		if l.Budget > 0 && each > l.Budget {
			l.Late++
		}
		if l == b.model() {
			b.answers[variant]++
			if variant != b.lastAnswer {
				b.flips, b.lastAnswer = b.flips+1, variant
			}
		}
	}
	return load
}

func (b *bench) run(seconds float64) {
	for range int(seconds / Period.Seconds()) {
		b.step()
	}
}

func (b *bench) expect(t *testing.T, variant int, words string) {
	t.Helper()
	said := b.Explain().Reason
	for _, e := range b.events {
		said += "\n" + e.Reason
	}
	if b.events = nil; b.variant() != variant || !strings.Contains(said, words) {
		t.Fatalf("at %s: got variant %d, and heard:\n%s\nwant %d and %q", b.now, b.variant(), said, variant, words)
	}
}

// fakeBoard has two nodes and a noisy sensor that is one step late.
type fakeBoard struct {
	idleC      float64
	rise, tau  [2]float64
	power      []float64 // of each variant; nil for all the same
	background float64   // the spread of other processes' load
	steady     float64   // more of it
	random     *rand.Rand

	nodes          [2]float64
	other          float64
	steps, overrun int
}

func newFakeBoard(idleC, fastRise, fastTau, slowRise, slowTau float64) *fakeBoard {
	return &fakeBoard{idleC: idleC, rise: [2]float64{fastRise, slowRise}, tau: [2]float64{fastTau, slowTau}, random: rand.New(rand.NewPCG(1, 1))}
}

func (f *fakeBoard) celsius() float64 { return f.idleC + f.nodes[0] + f.nodes[1] }

func (f *fakeBoard) powerOf(variant int) float64 {
	if f == nil || f.power == nil {
		return 1
	}
	return f.power[variant]
}

func (f *fakeBoard) step(load float64) (reading float64) {
	reading = f.celsius() + 0.25*f.random.NormFloat64()
	if f.steps++; f.steps%8 == 0 {
		f.other = f.background * math.Abs(f.random.NormFloat64())
	}
	for i := range f.nodes {
		f.nodes[i] += (f.rise[i]*(load+f.other+f.steady) - f.nodes[i]) * (1 - math.Exp(-Period.Seconds()/f.tau[i]))
	}
	if f.celsius() >= limitC {
		f.overrun++
	}
	return reading
}

func TestASuddenlyHotSensor(t *testing.T) {
	for _, rate := range []float64{0, 8, 400} {
		b := newBench()
		b.rate = rate
		b.run(5)
		b.expect(t, 0, "50.0 °C is below the limit of 75 °C")
		b.Celsius = 80
		b.run(0.5)
		b.expect(t, 2, "too hot: 80.0 °C is at or above the limit of 75 °C")
		b.run(120)
		if b.Duty < usualLeastDuty || b.Shed {
			t.Errorf("%g requests a second are paced to %g, which cannot cool this board", rate, b.Duty)
		}
		b.Celsius = 45
		b.run(10)
		b.expect(t, 0, "there is room again")
		if b.switches > 3 || b.Duty != 1 {
			t.Errorf("%g requests a second: %d switches, duty %g", rate, b.switches, b.Duty)
		}
	}
}

func TestAWarmSteadyBoardKeepsItsBest(t *testing.T) {
	for _, rate := range []float64{0, 8, 400} {
		b := newBench()
		b.Celsius, b.rate = limitC-4, rate
		if b.run(600); b.switches > 0 {
			t.Errorf("%g requests a second: %v", rate, b.events)
		}
	}
}

func TestASensorThatSwingsAboutTheLimitCausesNoFlapping(t *testing.T) {
	for _, swing := range []struct{ low, high, seconds float64 }{{-1, 1, 0.25}, {-1, 1, 1}, {-2, 1, 2}, {-0.5, 0.5, 3}, {-10, 5, 2}} {
		b := newBench()
		for b.now < 2*time.Minute {
			b.Celsius = limitC + swing.high
			b.run(swing.seconds)
			b.Celsius = limitC + swing.low
			b.run(swing.seconds)
		}
		if b.switches > 12 || b.flips > 12 {
			t.Errorf("%+v: %d switches in two minutes, and %d among the answers", swing, b.switches, b.flips)
		}
	}
}

func TestHoldsUnlikeBoardsJustUnderTheLimit(t *testing.T) {
	restless := newFakeBoard(65, 10, 5, 18, 95)
	restless.background = 0.1
	for name, c := range map[string]struct {
		*fakeBoard
		withinC float64
	}{
		"bare":      {newFakeBoard(67, 10, 5, 18, 95), 1.5},
		"heat sink": {newFakeBoard(69, 0, 5, 21, 400), 0.6},
		"laptop":    {newFakeBoard(58, 30, 1, 25, 40), 7},
		"restless":  {restless, 3},
	} {
		b := newBench()
		b.board = c.fakeBoard
		b.run(1200)
		sum, before := 0.0, b.switches
		for range 2400 {
			b.step()
			sum += c.celsius()
		}
		if under, over := limitC-sum/2400, float64(c.overrun)/float64(c.steps); under > c.withinC || over > 0.002 {
			t.Errorf("%s: %.2f °C under the limit on average, and over it %.2f%% of the time", name, under, 100*over)
		}
		if most := 2*int(10*time.Minute/Cycle) + 2; b.switches-before > most || len(b.events) > 30 {
			t.Errorf("%s: %d switches in ten minutes, and %d events", name, b.switches-before, len(b.events))
		}
	}
}

func TestLearnsTheBoardAndEachVariant(t *testing.T) {
	b := newBench()
	b.board = newFakeBoard(66, 13, 3.5, 16, 70)
	b.board.power = []float64{1, 0.7, 1}
	b.latency["m"][1] = 30 * time.Millisecond // unlike its warm-up
	b.run(1800)
	in := b.Explain()
	for what, ratio := range map[string]float64{
		"fast time constant": in.FastTau.Seconds() / 3.5, "slow time constant": in.SlowTau.Seconds() / 70, "rise": in.RiseC / 29,
		"medium's latency": b.Decision.Models[0].Latency[1].Seconds() / 0.03, "medium's heat": in.HeatC["m"][1] / (29 * 8 * 0.03 * 0.7),
	} {
		tolerance := 0.2
		if what != "fast time constant" && what != "medium's latency" {
			tolerance = 0.4 // a temperature held level shows little of the slow part
		}
		if math.Abs(ratio-1) > tolerance {
			t.Errorf("%s is %.2f times the truth", what, ratio)
		}
	}
	if reason := b.Decision.Models[0].Reason; !strings.HasPrefix(reason, "mixing variants to stay under 75 °C: large ") {
		t.Errorf("got %q", reason)
	}
}

func TestOtherProcessesAreAllowedForBeforeTheirHeatShows(t *testing.T) {
	overrun := func(seen bool) int {
		b := newBench()
		b.board = newFakeBoard(60, 14, 4, 18, 95)
		b.rate = 16
		b.run(600)
		before := b.board.overrun
		for spell := range 12 {
			if b.board.steady = 0.25 * float64(spell%2); seen {
				b.OthersShare = 1.3 * b.board.steady
			}
			b.run(60)
		}
		return b.board.overrun - before
	}
	if seen, unseen := overrun(true), overrun(false); seen > 2 || unseen <= seen {
		t.Errorf("over the limit for %d steps with their share of the processor known, and %d without", seen, unseen)
	}
}

func TestStallsDoNotStrandTheBetterVariant(t *testing.T) {
	for seed := range uint64(6) {
		b := newBench()
		b.board, b.stalls = newFakeBoard(67, 10, 5, 18, 95), rand.New(rand.NewPCG(seed, 0))
		b.run(600)
		sum := 0.0
		for range 2400 {
			b.step()
			sum += b.board.celsius()
		}
		if under := limitC - sum/2400; under > 2 || b.board.overrun > 10 {
			t.Errorf("seed %d: %.2f °C under the limit on average, and over it for %d steps", seed, under, b.board.overrun)
		}
	}
}

// shares runs for that long, and returns each variant's share of the first model's answers.
func (b *bench) shares(seconds float64) (share [3]float64) {
	b.answers = [3]int{}
	b.run(seconds)
	for variant, answers := range b.answers {
		share[variant] = float64(answers) / (b.rate * seconds)
	}
	return share
}

func TestASlowBoardSpendsNoHeatOnTheBestWhileItNeedsTheLightest(t *testing.T) {
	for seed := range uint64(4) {
		b := newBench()
		b.board = newFakeBoard(71.8, 0, 5, 21, 500)
		b.board.random = rand.New(rand.NewPCG(seed, 0))
		b.run(900)
		if share := b.shares(1800); share[0] > 0.01 || share[1] < 0.5 {
			t.Errorf("seed %d: the variants served %.2f of the time", seed, share)
		}
	}
}

func TestAnIdleModelsStepDownDoesNotMakeHeatDear(t *testing.T) {
	b := newBench()
	b.add("idle", 1)
	b.idle = "idle"
	b.board = newFakeBoard(67, 10, 5, 18, 95)
	b.run(600)
	b.board.steady = 0.3
	b.run(120)
	b.board.steady = 0
	b.run(120)
	if share := b.shares(120); share[2] > 0.05 {
		t.Errorf("two minutes after the heat went, the variants served %.2f of the time", share)
	}
}

func TestALongerCycleMeansFewerSwitches(t *testing.T) {
	b := newBench()
	b.board, b.Cycle = newFakeBoard(67, 10, 5, 18, 95), time.Minute
	if b.run(1200); b.switches < 10 || b.switches > 41 {
		t.Errorf("%d switches in 20 minutes", b.switches)
	}
}

func TestTheLowerPriorityGivesWay(t *testing.T) {
	for _, favoured := range []int{0, 1} {
		b := newBench()
		b.add("other", 1)
		b.Reading.Models[favoured].Priority = 10
		b.board = newFakeBoard(59, 10, 5, 18, 95)
		b.run(600)
		for range 1000 {
			b.step()
			if d := b.Decision.Models; d[favoured].Variant != 0 || d[1-favoured].Variant == 0 && b.board.celsius() > limitC {
				t.Fatalf("favouring model %d: got %+v", favoured, d)
			}
		}
		if b.Decision.Models[1-favoured].Cause != Heat {
			t.Errorf("favouring model %d: the other is not held back", favoured)
		}
	}
}

func TestPacingHoldsWhatNoVariantCan(t *testing.T) {
	b := newBench()
	b.board, b.rate = newFakeBoard(62, 10, 5, 18, 95), 400
	b.run(900)
	b.expect(t, 2, "pacing requests")
	if want := 13.0 / 28; math.Abs(b.Duty-want) > 0.08 || b.board.overrun > 4 || !b.Shed {
		t.Errorf("duty %.2f, want about %.2f; over the limit for %d steps", b.Duty, want, b.board.overrun)
	}
	b.NoPacing = true
	if b.step(); b.Duty != 1 {
		t.Errorf("duty %.2f with pacing off", b.Duty)
	}
}

func TestTheThrottleFlagOverrulesTheThermometer(t *testing.T) {
	b := newBench()
	b.Celsius = 66
	b.run(10)
	b.Throttled = true
	b.run(0.25)
	b.expect(t, 2, "the board throttled at 66.0 °C, so that is now its limit")

	b = newBench()
	b.Celsius, b.Throttled, b.UnderVoltage = 66, true, true
	b.run(1)
	b.expect(t, 1, "supply voltage is too low")
	b.Throttled, b.UnderVoltage = false, false
	b.run(10)
	b.expect(t, 0, "below the limit of 75 °C")
	few := b.FewThreads
	if b.run(sagMemory); !few || b.FewThreads {
		t.Errorf("few threads: %t just after the sag, and %t long after", few, b.FewThreads)
	}
}

func TestWithoutAThermometer(t *testing.T) {
	b := newBench()
	b.HasSensor = false
	b.run(60)
	b.expect(t, 0, "no temperature sensor answers")
	b.Throttled = true
	b.run(3)
	b.expect(t, 2, "throttling")
	b.Throttled = false
	b.run(2*blindRecovery + 1)
	b.expect(t, 0, "not throttling")

	b = newBench()
	b.Celsius = 90
	b.run(1)
	b.HasSensor = false
	b.run(600)
	b.expect(t, 2, "no temperature sensor answers") // a lost sensor is not a cool one
}

func TestAMissedLatencyBudget(t *testing.T) {
	b := newBench()
	b.model().Budget = 60 * time.Millisecond
	b.run(30)
	b.expect(t, 0, "")
	slow := func(by float64) {
		for i := range b.latency["m"] {
			b.latency["m"][i] = time.Duration(by * float64(b.latency["m"][i]))
		}
	}
	slow(2)
	b.run(2)
	b.expect(t, 1, "large cannot keep to the latency budget of 60ms: its answers take up to 100ms")
	if b.run(3600); b.switches > 13 {
		t.Errorf("%d switches in an hour of trying the slow variant", b.switches)
	}
	slow(0.5)
	b.run(longestHold + 10)
	b.expect(t, 0, "it may meet the latency budget")
}

func TestALowBattery(t *testing.T) {
	b := newBench()
	b.LowBatteryPercent = 20
	for _, c := range []struct {
		unplugged bool
		percent   float64
		variant   int
		words     string
	}{{true, 21, 0, ""}, {false, 5, 0, ""}, {true, 20, 2, "the battery is low: 20%"}, {true, 22, 2, ""}, {false, 22, 0, "no longer low"}} {
		b.OnBattery, b.BatteryPercent = c.unplugged, c.percent
		b.run(1)
		b.expect(t, c.variant, c.words)
	}
}

func TestMemoryPressure(t *testing.T) {
	b := newBench()
	b.MemoryTotal, b.MemoryAvailable, b.MemoryStallPercent = 2000<<20, 1000<<20, 80
	b.run(10)
	b.expect(t, 0, "") // the waiting is not for want of free memory
	b.MemoryAvailable = 300 << 20
	b.run(1)
	b.expect(t, 1, "memory is short, so large is not loaded")
	b.MemoryAvailable, b.MemoryStallPercent = 50<<20, 0
	b.run(shedEvery)
	b.expect(t, 2, "medium is not loaded")
	b.MemoryAvailable = 250 << 20
	b.run(60)
	b.expect(t, 2, "") // loading it would bring the pressure back
	b.MemoryAvailable = 1000 << 20
	b.run(firstCalm + 1)
	b.expect(t, 0, "fits in memory again")
}

func TestAPinOverrulesHeat(t *testing.T) {
	b := newBench()
	b.Celsius, b.model().Pin, b.rate = 90, "medium", 40
	b.run(5)
	b.expect(t, 1, "pinned by an operator")
	if b.Duty == 1 {
		t.Error("a hot board with a pinned model is not paced")
	}
	b.model().Pin = ""
	b.run(0.25)
	b.expect(t, 2, "no longer pinned")
}

func TestARequestFitsItsDeadline(t *testing.T) {
	ladder := Ladder{50, 20, 10}
	for _, c := range []struct {
		wait, allowed time.Duration
		variant       int
		fits          bool
	}{{0, 60, 0, true}, {0, 55, 1, true}, {40, 55, 2, true}, {50, 55, 2, false}} {
		if variant, fits := ladder.Fit(0, 2, c.wait, c.allowed); variant != c.variant || fits != c.fits {
			t.Errorf("%+v: got %d, %t", c, variant, fits)
		}
	}
}

// Whatever the readings, decisions stay in range, finite, and the same from run to run.
func TestWildReadings(t *testing.T) {
	play := func(seed uint64) (decisions []Decision) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Duration(0)
		var p Policy
		r := Reading{LimitW: float64(seed % 3 * 5), LimitC: limitC, MemoryTotal: 1 << 30, LowBatteryPercent: 20}
		rarely := func() bool { return random.IntN(20) == 0 }
		for range 400 {
			now += []time.Duration{0, Period, Period, Period, time.Second, time.Hour}[random.IntN(6)]
			if r.Celsius += random.NormFloat64(); rarely() {
				r.Celsius = -60 + 210*random.Float64()
			}
			r.HasSensor, r.Throttled, r.OnBattery, r.MemoryAvailable = !rarely(), rarely(), rarely(), random.Uint64N(1<<30)
			r.HasPower, r.Watts = !rarely(), 20*random.Float64()
			if rarely() {
				r.Models = slices.Clone(r.Models[:random.IntN(len(r.Models)+1)])
				for len(r.Models) < 5 && !rarely() {
					r.Models = append(r.Models, Load{Name: string(rune('a' + len(r.Models))), Release: now.String(), Budget: time.Millisecond, Variants: make([]Variant, 1+random.IntN(16))})
				}
			}
			for i := range r.Models {
				l := &r.Models[i]
				l.Arrived, l.Answered, l.Late, l.First = random.IntN(50), random.IntN(50), random.IntN(3), random.IntN(len(l.Variants))/2
				for v := range l.Variants {
					took := time.Duration(random.IntN(2) * random.IntN(int(Period)))
					l.Variants[v] = Variant{Name: string(rune('a' + v)), Busy: took, Took: took, Answered: random.IntN(3)}
				}
				l.Pin = string(rune('a' + random.IntN(60)))
			}
			d := p.Step(now, r)
			in := p.Explain()
			sum := in.TargetC + in.RiseC + d.Duty
			for i, c := range d.Models {
				l := r.Models[i]
				if c.For(0) < max(l.First, c.First) || c.For(1000) < c.For(0) || c.For(1000) >= len(l.Variants) {
					t.Fatalf("seed %d: mixed %+v for %+v", seed, c, l)
				}
				if sum += in.HeatC[l.Name][0]; c.Variant < max(l.First, c.First) || c.Variant >= len(l.Variants) || c.Variant > 0 && c.Reason == "" {
					t.Fatalf("seed %d: chose %+v for %+v", seed, c, l)
				}
			}
			if math.IsNaN(sum) || math.IsInf(sum, 0) || d.Duty < leastDuty*leastOfDemand || d.Duty > 1 {
				t.Fatalf("seed %d: got %+v and %+v", seed, d, in)
			}
			decisions = append(decisions, d)
		}
		return decisions
	}
	for seed := range uint64(12) {
		if first := play(seed); !reflect.DeepEqual(first, play(seed)) {
			t.Errorf("seed %d: the same readings gave other decisions", seed)
		}
	}
}
