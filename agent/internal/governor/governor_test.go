package governor

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"edged/telemetry"
)

// trace feeds one reading a second against a limit of 75 °C: H is hot, w is
// just under the limit, c is cool and ? is no reading. It returns each step.
func trace(readings string, lowest int) (steps string, s State) {
	for second, r := range readings {
		var t *telemetry.Temperature
		if r != '?' {
			t = &telemetry.Temperature{Celsius: map[rune]float64{'H': 75, 'w': 70.1, 'c': 70}[r], LimitC: 75}
		}
		s = s.Next(time.Unix(int64(second), 0), t, lowest)
		steps += string(rune('0' + s.Step))
	}
	return steps, s
}

func TestLadderWalks(t *testing.T) {
	for _, c := range []struct{ name, readings, steps, reason string }{
		{"warm is not hot", "cwwww", "00000", "70.1 °C is below the limit of 75 °C"},
		{"down at once, further only if that fails", "cHHHHHHHHHHHH", "0111112222222", "too hot: 75.0 °C"},
		{"holds inside the band", "Hwwwwwwwwwww", "111111111111", "stepping up takes 5s at or below 70 °C"},
		{"up one rung at a time", "HHHHHHccccccccccc", "11111222222111110", "below the limit"},
		{"the cool must be unbroken", "Hccccwcccccc", "111111111110", "below the limit"},
		{"a relapse doubles the wait", "HccccccHccccccccccc", "1111110111111111110", "below the limit"},
		{"a lost sensor is not a cool one", "H????????", "111111111", "no temperature sensor"},
		{"no sensor at all", "????", "0000", "no temperature sensor"},
	} {
		if steps, s := trace(c.readings, 2); steps != c.steps || !strings.Contains(s.Reason, c.reason) {
			t.Errorf("%s: got %s (%s), want %s (%s)", c.name, steps, s.Reason, c.steps, c.reason)
		}
	}
}

func TestCalmForgivesRelapses(t *testing.T) {
	steps, _ := trace("HccccccH"+strings.Repeat("c", 90)+"Hcccccc", 1)
	if !strings.HasSuffix(steps, "01111110") {
		t.Errorf("got %s", steps)
	}
}

// On these boards the best variant always overheats and the next always cools,
// which is the worst case for flapping.
func TestSwitchesStayRare(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		settles := []float64{85 + 15*rng.Float64(), 50 + 15*rng.Float64()}
		tau, celsius, switches := 2+10*rng.Float64(), 50.0, 0
		var s State
		for second := range int64(3600) {
			celsius += (settles[s.Step] - celsius) / tau
			reading := &telemetry.Temperature{Celsius: celsius + rng.NormFloat64(), LimitC: 75}
			next := s.Next(time.Unix(second, 0), reading, 1)
			if reading.Celsius >= reading.LimitC && next.Step == 0 {
				t.Fatalf("seed %d: on the best variant at %.1f °C", seed, reading.Celsius)
			}
			if next.Step != s.Step {
				switches++
			}
			s = next
		}
		if switches < 10 || switches > 40 {
			t.Errorf("seed %d: %d switches in an hour", seed, switches)
		}
	}
}
