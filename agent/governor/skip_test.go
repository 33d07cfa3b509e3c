package governor

import (
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// newLadderBench takes how long each variant runs, and how long its warm-up did.
func newLadderBench(latency, warmUp [3]time.Duration) *bench {
	b := newBench()
	b.latency["m"] = latency[:]
	for i := range warmUp {
		b.model().Variants[i].WarmUp = warmUp[i]
	}
	return b
}

func TestAVariantThatIsNoLighterIsSkipped(t *testing.T) {
	causes := map[Cause]func(*bench){
		Heat:    func(b *bench) { b.Celsius = 80 },
		Power:   func(b *bench) { b.HasPower, b.Watts, b.LimitW = true, 5, 3.2 },
		Battery: func(b *bench) { b.OnBattery, b.BatteryPercent, b.LowBatteryPercent = true, 5, 20 },
		Latency: func(b *bench) { b.model().Budget = 15 * ms },
	}
	usual := [3]time.Duration{50 * ms, 20 * ms, 8 * ms}
	for _, c := range []struct {
		latency, warmUp [3]time.Duration
		serves          int
		words           string
	}{
		{[3]time.Duration{50 * ms, 70 * ms, 8 * ms}, [3]time.Duration{50 * ms, 70 * ms, 8 * ms}, 2, "medium is skipped, since it is no lighter on this device: it runs for 70ms, and large for 50ms"},
		{[3]time.Duration{50 * ms, 20 * ms, 21 * ms}, usual, 1, "small is skipped"},
		{[3]time.Duration{50 * ms, 52 * ms, 80 * ms}, usual, 0, "medium is skipped"},
		{usual, [3]time.Duration{50 * ms, 20 * ms, 90 * ms}, 2, ""}, // a stall spoilt the warm-up
	} {
		for cause, begin := range causes {
			b := newLadderBench(c.latency, c.warmUp)
			b.run(5)
			begin(b)
			b.run(30)
			share, choice := b.shares(20), b.Decision.Models[0]
			if share[c.serves] != 1 || choice.Variant != c.serves || !strings.Contains(choice.Reason, c.words) || c.words == "" && strings.Contains(choice.Reason, "skipped") {
				t.Errorf("%s with %v: the variants had %.2f of the requests, and %+v", cause, c.latency, share, choice)
			}
		}
	}
}

func TestVariantsTooQuickToTellApartAreNotSkipped(t *testing.T) {
	quick := [3]time.Duration{ms / 5, ms / 4, ms / 3}
	b := newLadderBench(quick, quick)
	b.run(5)
	b.Celsius = 80
	b.run(30)
	b.expect(t, 2, "too hot")
}

func TestAQueueSkipsAVariantThatIsNoQuicker(t *testing.T) {
	if variant, fits := (Ladder{50 * ms, 20 * ms, 30 * ms}).WithinBudget(0, 2, time.Second, 100*ms); variant != 1 || fits {
		t.Errorf("got %d, %t", variant, fits)
	}
	if variant, fits := (Ladder{50 * ms, 48 * ms, 10 * ms}).WithinBudget(0, 2, 41*ms, 100*ms); variant != 2 || !fits {
		t.Errorf("got %d, %t", variant, fits)
	}
}

func TestAnotherBackEndIsJudgedAfresh(t *testing.T) {
	onCPU := [3]time.Duration{50 * ms, 20 * ms, 30 * ms}
	b := newLadderBench(onCPU, onCPU)
	move := func(backend string) {
		for i := range b.model().Variants {
			b.model().Variants[i].Backend, b.model().Variants[i].WarmUp = backend, b.latency["m"][i]
		}
		b.run(20)
	}
	b.Celsius = 80
	move("cpu")
	b.expect(t, 1, "small is skipped")
	b.latency["m"] = []time.Duration{10 * ms, 6 * ms, 3 * ms}
	move("vulkan")
	b.expect(t, 2, "")
}
