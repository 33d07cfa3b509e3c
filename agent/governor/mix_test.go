package governor

import (
	"math"
	"strings"
	"testing"
	"time"
)

func newHotBench() *bench {
	b := newBench()
	b.board = newFakeBoard(62, 24, 1.5, 18, 95)
	return b
}

func TestMixingGivesMoreThanTakingTurnsAndASteadyStatus(t *testing.T) {
	mixing, turns := newHotBench(), newHotBench()
	turns.Cycle = Cycle
	mixing.run(300)
	turns.run(300)
	before := mixing.switches
	mixed, inTurn := mixing.shares(300)[0], turns.shares(300)[0]
	if mixed < 1.3*inTurn || mixing.board.overrun > 0 || mixing.switches-before > 2 {
		t.Errorf("the best had %.2f of the requests, against %.2f in turns; over the limit for %d steps, with %d switches",
			mixed, inTurn, mixing.board.overrun, mixing.switches-before)
	}
	if c := mixing.Decision.Models[0]; c.Variant != 1 || c.Cause != Heat || !strings.HasPrefix(c.Reason, "mixing variants to stay under 75 °C: large ") {
		t.Errorf("got %+v", c)
	}
}

func TestWhatMustNotMixStepsUpAtMostOnceInACycle(t *testing.T) {
	for name, set := range map[string]func(*bench){
		"step_up_every": func(b *bench) { b.Cycle = 20 * time.Second },
		"a chat":        func(b *bench) { b.model().Sticky = true },
	} {
		b := newBench()
		b.board = newFakeBoard(67, 10, 5, 18, 95)
		set(b)
		lastUp, ups := -time.Hour, 0
		for range 2400 {
			before := b.lastAnswer
			b.step()
			if c := b.Decision.Models[0]; c.For(0) != c.Variant || c.For(100) != c.Variant {
				t.Fatalf("%s: got %+v", name, c)
			}
			if b.lastAnswer >= before {
				continue
			}
			if b.now-lastUp < max(b.Cycle, Cycle) {
				t.Fatalf("%s: stepped up at %s and again at %s", name, lastUp, b.now)
			}
			lastUp, ups = b.now, ups+1
		}
		if reason := b.Decision.Models[0].Reason; ups < 10 || !strings.HasPrefix(reason, "taking turns to stay under 75 °C") {
			t.Errorf("%s: %d steps up, and %q", name, ups, reason)
		}
	}
}

func TestAPinEndsTheMix(t *testing.T) {
	b := newHotBench()
	b.run(200)
	b.model().Pin = "small"
	b.step()
	if share := b.shares(60); share[2] != 1 {
		t.Errorf("the variants had %.2f of the requests", share)
	}
}

func TestRunsThatAreBriefAndOftenStalledStillHoldTheLimit(t *testing.T) {
	b := newHotBench()
	b.board.power = []float64{25, 25, 25}
	b.latency["m"] = []time.Duration{2000 * time.Microsecond, 800 * time.Microsecond, 320 * time.Microsecond}
	for i, latency := range b.latency["m"] {
		b.model().Variants[i].WarmUp = latency
	}
	b.stalls = b.board.random
	b.run(300)
	if under := limitC - b.board.celsius(); b.board.overrun > 1 || under > 2.5 {
		t.Errorf("over the limit for %d steps, and now %.1f °C under it", b.board.overrun, under)
	}
}

func TestEvenASlightMixHasAReason(t *testing.T) {
	b := newBench()
	b.HasPower, b.Watts, b.LimitW = true, 3, 5.45 // large alone draws 5.4 W, and the target is 97%
	b.run(60)
	share, c := b.shares(60), b.Decision.Models[0]
	if share[1] < 0.03 || share[1] > 0.12 || !strings.HasPrefix(c.Reason, "mixing variants") {
		t.Errorf("the variants had %.2f of the requests, and %+v", share, c)
	}
}

func TestAnHourOfTheSameMixDoesNotDistortAVariantsHeat(t *testing.T) {
	b := newBench()
	b.board = newFakeBoard(64, 10, 5, 18, 95)
	b.run(3600)
	if heat := b.Explain().HeatC["m"]; math.Abs(heat[1]/heat[0]-0.4) > 0.08 {
		t.Errorf("got %.1f, and medium makes 40%% of large's heat", heat)
	}
}
