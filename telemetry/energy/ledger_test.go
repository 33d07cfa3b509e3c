package energy

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	tick     = time.Millisecond
	interval = 250 * time.Millisecond
	idleW    = 3.0
)

var (
	heavy = Variant{"faces", "heavy"}
	light = Variant{"faces", "light"}
)

// bench is a simulated board, whose sensor lags and is noisy.
type bench struct {
	Ledger
	random *rand.Rand
	lag    time.Duration
	noiseW float64

	release string
	now     time.Time
	shownW  float64
	busy    map[Variant]time.Duration
}

func newBench(seed uint64, lag time.Duration, noiseW float64) *bench {
	return &bench{release: "1", random: rand.New(rand.NewPCG(seed, 0)), lag: lag, noiseW: noiseW, now: time.Unix(1e6, 0), shownW: idleW, busy: map[Variant]time.Duration{}}
}

func (b *bench) pass(length time.Duration, running Variant, watts float64) {
	for range length / tick {
		b.now = b.now.Add(tick)
		b.shownW += (watts - b.shownW) * float64(tick) / float64(max(b.lag, tick))
		b.busy[running] += tick
		if b.now.UnixNano()%int64(interval) != 0 {
			continue
		}
		activities := []Activity{{heavy, b.release, b.busy[heavy]}, {light, b.release, b.busy[light]}}
		b.Observe(b.now, "INA3221", b.shownW+b.noiseW*b.random.NormFloat64(), activities)
		clear(b.busy)
	}
}

func (b *bench) rest(length time.Duration) { b.pass(length, Variant{}, idleW) }

// serve answers requests for a while, with gaps of about the given length.
func (b *bench) serve(length time.Duration, v Variant, watts float64, answer Answer, gap time.Duration) {
	for end := b.now.Add(length); b.now.Before(end); {
		b.pass(answer.Took, v, watts)
		b.Charge(v, answer)
		b.rest(time.Duration(2 * b.random.Float64() * float64(gap)))
	}
}

func wantNear(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > share*want {
		t.Errorf("%s: got %.4g, want %.4g within %g%%", what, got, want, 100*share)
	}
}

func TestEachVariantIsChargedWhatTheBoardDrawsWhileItRuns(t *testing.T) {
	for seed, lag := range []time.Duration{0, 100 * time.Millisecond, time.Second} {
		b := newBench(uint64(seed), lag, 0.2)
		b.rest(20 * time.Second)
		b.serve(2*time.Minute, heavy, 11, Answer{Backend: "cpu", Took: 60 * time.Millisecond}, 40*time.Millisecond)
		b.serve(2*time.Minute, light, 7, Answer{Backend: "cpu", Took: 20 * time.Millisecond}, 80*time.Millisecond)
		wantNear(t, "idle", b.IdleWatts(), idleW, 0.03)
		wantNear(t, "heavy", b.Cost(heavy).PerAnswerJ, 11*0.060, 0.1)
		wantNear(t, "light", b.Cost(light).PerAnswerJ, 7*0.020, 0.1)
	}
}

func TestTokensShareTheirAnswersEnergy(t *testing.T) {
	b := newBench(1, 0, 0)
	b.serve(time.Minute, heavy, 9, Answer{Backend: "cpu", Took: 5 * time.Second, Tokens: 50}, 0)
	wantNear(t, "an answer", b.Cost(heavy).PerAnswerJ, 45, 0.01)
	wantNear(t, "a token", b.Cost(heavy).PerTokenJ, 0.9, 0.01)
}

func TestRareRequestsAreNotChargedForTheNoise(t *testing.T) {
	b := newBench(2, time.Second, 0.3)
	b.serve(time.Minute, light, 7, Answer{Backend: "cpu", Took: 2 * time.Millisecond}, 5*time.Second)
	if got := b.Cost(light).PerAnswerJ; got < 0.002*2 || got > 0.002*7 {
		t.Errorf("a run of 2 ms on a board that draws 3 to 7 W costs %g J", got)
	}
}

func TestWhatNoLongerHoldsIsForgotten(t *testing.T) {
	answer := Answer{Backend: "cpu", Took: 100 * time.Millisecond}
	b := newBench(3, 0, 0)
	b.serve(time.Minute, heavy, 12, answer, 0)
	b.serve(10*time.Second, heavy, 6, Answer{Backend: "vulkan", Took: 50 * time.Millisecond}, 0)
	wantNear(t, "on another back end", b.Cost(heavy).PerAnswerJ, 0.3, 0.1)

	b.release = "next"
	b.rest(time.Second)
	if cost := b.Cost(heavy); cost != (Cost{}) {
		t.Errorf("a new release inherits %+v", cost)
	}

	b.serve(time.Second, heavy, 12, answer, 0)
	b.Observe(b.now, "", 0, nil)
	if joules, metered := b.Charge(heavy, answer); metered || b.Cost(heavy) != (Cost{}) {
		t.Errorf("with no sensor, an answer costs %g J", joules)
	}
}

func TestAReleasesFirstAnswersAreCharged(t *testing.T) {
	var l Ledger
	now := time.Unix(1e6, 0)
	l.Observe(now, "INA3221", 8, nil)
	joules, _ := l.Charge(heavy, Answer{Backend: "cpu", Took: time.Second / 2})
	l.Observe(now.Add(time.Second), "INA3221", 8, []Activity{{heavy, "1", time.Second / 2}})
	if joules != 4 || l.Cost(heavy).PerAnswerJ != 4 {
		t.Errorf("half a second at 8 W was charged %g J, and costs %+v", joules, l.Cost(heavy))
	}
}
