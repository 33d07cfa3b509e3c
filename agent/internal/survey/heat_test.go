package survey

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"edged/internal/protocol/boardreport"
)

var (
	boards    = flag.Int("boards", 12, "how many random boards the heat run is tested on")
	firstSeed = flag.Int("seed", 0, "the seed of the first of them")
)

func holds(e boardreport.Estimate, truth float64) bool {
	return truth >= e.Low && (truth <= e.High || e.Open)
}

func TestTheHeatRunRecoversKnownConstants(t *testing.T) {
	for _, c := range []struct {
		duration  time.Duration
		slowShare float64
	}{{5 * time.Minute, 0.4}, {20 * time.Minute, 0.1}} {
		r := pi5().report(t, Options{Duration: c.duration}, 0)
		m := r.Heat.Model
		if m == nil || len(m.Nodes) != 2 {
			t.Fatal(markdown(t, r))
		}
		fast, slow := m.Nodes[0], m.Nodes[1]
		sustained := (80.0 - 50) / (12 + 22) / gpuAnswer
		right := near(fast.Seconds.Value, 5, 0.15) && near(fast.RiseC.Value, 12, 0.1) && near(m.IdleC, 50, 0.03) && math.Abs(m.DelaySeconds-0.7) < 0.3 &&
			near(slow.Seconds.Value, 95, c.slowShare) && near(slow.RiseC.Value, 22, c.slowShare) && near(m.SustainedRate.Value, sustained, c.slowShare/2)
		covered := holds(fast.Seconds, 5) && holds(fast.RiseC, 12) && holds(slow.Seconds, 95) && holds(slow.RiseC, 22) && holds(m.SteadyC, 84) && holds(m.SustainedRate, sustained)
		if !right || !covered || !near(m.QuantumC, 0.55, 0.01) {
			t.Errorf("in %s: %+v", c.duration, *m)
		}
	}
}

func TestAConstantTooLongForTheRunIsLeftOpen(t *testing.T) {
	b := pi5()
	b.nodes[1] = node{40, 900}
	r := b.report(t, Options{}, 0)
	wantText(t, r, "the run was too short to tell how much more")
	if m := r.Heat.Model; !m.Nodes[1].Seconds.Open || !holds(m.SteadyC, 50+12+40) {
		t.Errorf("%+v", *m)
	}
}

// randomBoard has up to three nodes, of which the first heats by up to 50 °C a second under the CPU's load.
func randomBoard(seed int) *simulated {
	random := rand.New(rand.NewPCG(uint64(seed), 7))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	b := &simulated{limitC: between(75, 100), delay: 2 * random.Float64(), gpuPower: between(0.5, 2), noGPU: seed%4 == 0}
	b.idleC = b.limitC - between(10, 60)
	b.nodes = []node{{between(3, 60), between(0.4, 10)}, {between(5, 50), between(30, 200)}, {between(3, 20), between(300, 600)}}[:1+seed%3]
	b.nodes[0].seconds = max(b.nodes[0].seconds, b.nodes[0].riseC/50)
	b.leftoverC = 3 * random.Float64()
	b.quantumC = []float64{0.03, 0.5, 1}[random.IntN(3)]
	b.noiseC = []float64{0, 0.2, 0.5}[random.IntN(3)]
	b.updateEvery = []float64{0, 0, 1}[random.IntN(3)]
	return b
}

func TestRandomBoardsStayUnderTheirLimitsAndWithinTheirRanges(t *testing.T) {
	var fitted, covered, measured int
	leastRoom := math.Inf(1)
	for seed := *firstSeed; seed < *firstSeed+*boards; seed++ {
		b := randomBoard(seed)
		r := b.report(t, Options{}, 0)
		leastRoom = min(leastRoom, b.limitC-b.peakC)
		if b.peakC >= b.limitC || r.Failures() > 0 {
			t.Errorf("seed %d peaked at %.1f °C, with a limit of %.1f °C and %d failures", seed, b.peakC, b.limitC, r.Failures())
		}
		if timed(r, "cpu") >= 4 {
			measured++
		}
		if r.Heat.Model == nil {
			continue
		}
		fitted++
		steadyC := b.idleC
		for _, n := range b.nodes {
			steadyC += n.riseC * map[string]float64{"cpu": 1, "vulkan": b.gpuPower}[r.Heat.Backend]
		}
		if holds(r.Heat.Model.SteadyC, steadyC) {
			covered++
		}
	}
	t.Logf("of %d boards, the nearest came within %.1f °C of its limit, %d had four models or more timed, %d had a fit, and %d of those settle within its range",
		*boards, leastRoom, measured, fitted, covered)
	if 10*measured < 7**boards || 10*fitted < 7**boards || 10*covered < 9*fitted {
		t.Error("that is too few")
	}
}

func TestBoardsThatHideTheirHeatStayUnderTheirLimits(t *testing.T) {
	for seed, how := range map[int]string{
		1214: "a short pulse peaks between two updates of the sensor",
		1794: "a short pulse is lost in the noise",
		1631: "a late sensor looks level while the board still cools",
		2871: "the GPU heats twice as fast as a fast CPU",
	} {
		b := randomBoard(seed)
		b.report(t, Options{}, 0)
		if b.peakC > b.limitC-1 {
			t.Errorf("where %s, the board reached %.1f °C of %.1f", how, b.peakC, b.limitC)
		}
	}
}

func TestTheGuardOnBadDays(t *testing.T) {
	// Left alone, this board would pass its limit by 25 °C.
	hot := func(change func(*simulated)) *simulated {
		b := pi5()
		b.nodes = []node{{15, 5}, {40, 40}}
		change(b)
		return b
	}
	for name, c := range map[string]struct {
		board   *simulated
		options Options
		mostC   float64
		want    string
	}{
		"near the limit":   {board: hot(func(*simulated) {}), mostC: 79, want: "stopping short of the limit"},
		"hot already":      {board: hot(func(b *simulated) { b.idleC = 78 }), mostC: 78.01, want: "were not finished: the board is too near its limit"},
		"hot, but cooling": {board: hot(func(b *simulated) { b.leftoverC = 29 }), mostC: 79.1, want: "Time constant"},
		"a jump, seen late": {board: hot(func(b *simulated) {
			b.nodes[0] = node{60, 1.5}
			b.delay = 2.5
		}), mostC: 80, want: "| right"},
		"a hotter GPU":      {board: hot(func(b *simulated) { b.gpuPower = 4 }), mostC: 80, want: "ran on vulkan"},
		"a lost sensor":     {board: hot(func(b *simulated) { b.lostAt = 70 }), mostC: 80, want: "called off: a temperature sensor stopped answering"},
		"lost at once":      {board: hot(func(b *simulated) { b.lostAt = 6 }), mostC: 80, want: "a temperature sensor stopped answering"},
		"a frozen sensor":   {board: hot(func(b *simulated) { b.frozenAt = 75 }), mostC: 80, want: "## Heat"},
		"early throttling":  {board: hot(func(b *simulated) { b.throttlesAtC = 70 }), mostC: 71, want: "said that it was throttling under load"},
		"a limit in config": {board: hot(func(*simulated) {}), options: Options{LimitC: 68}, mostC: 67, want: "its limit is 68 °C"},
		"a daemon's limit":  {board: hot(func(*simulated) {}), options: Options{Daemon: &Daemon{"cpu-thermal", 72}}, mostC: 68, want: "A daemon was running"},
	} {
		r := c.board.report(t, c.options, 0)
		wantText(t, r, c.want, "Failures: 0.")
		if c.board.peakC > c.mostC {
			t.Errorf("%s: the board reached %.1f °C", name, c.board.peakC)
		}
	}
}

func TestWithoutASensorThatMovesTheWorkComesInShortSpells(t *testing.T) {
	for want, change := range map[string]func(*simulated){
		"There was no heat run: no temperature sensor answers": func(b *simulated) { b.noSensor = true },
		"called off: no sensor's reading moved under load":     func(b *simulated) { b.frozenAt = 0.01 },
	} {
		b := pi5()
		change(b)
		r := b.report(t, Options{}, 0)
		wantText(t, r, want, "29 of 29 runs")
		const window = blindWindow / physicsStep
		for start := 0; start+window < len(b.powers); start += 10 {
			busy := slices.DeleteFunc(slices.Clone(b.powers[start:start+window]), func(power float64) bool { return power == 0 })
			if seconds := float64(len(busy)) * physicsStep; seconds > blindWork+0.2 {
				t.Fatalf("%s: it worked for %.1f s of %g", want, seconds, blindWindow)
			}
		}
	}
}
