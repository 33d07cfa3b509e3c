package thermal

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"edged/agent/governor"
)

// The soak test runs the whole of it.
func TestASampleOfTheComparison(t *testing.T) { expectTargets(t, 18, 10, 8) }

func expectTargets(t *testing.T, cases, leastContested, leastGood int) {
	c, err := Compare(t.Context(), cases, false)
	if err == nil {
		err = c.Print(t.Output())
	}
	contested := where(c.trials, (*trial).contested)
	if err != nil || len(contested) < leastContested {
		t.Fatalf("%d contested cases, %v", len(contested), err)
	}
	edged, rival := summarise(contested, ours), summarise(contested, fixed)
	if edged.Throttled >= mostThrottled || edged.InBudget < leastInBudget || edged.Quality < leastOfOracle ||
		edged.good < leastGood || edged.Quality <= rival.Quality || edged.Throttled >= rival.Throttled {
		t.Errorf("got %+v against %+v", edged, rival)
	}
	for _, trial := range contested {
		if trial.bound-trial.reached > 5*oracleGap || trial.reached > trial.bound+1e-9 {
			t.Errorf("seed %d: the oracle's bound is %g, but its schedule reaches %g", trial.seed, trial.bound, trial.reached)
		}
		for contender, o := range trial.outcomes[:contenders] {
			if o.Throttled == 0 && o.Quality > trial.bound {
				t.Errorf("seed %d: %s beats the oracle", trial.seed, contenderNames[contender])
			}
		}
	}
}

// On a board of one node under steady requests, the best schedule is known: as much heat as leaves it at the limit.
func TestTheOracleAgreesWithTheClosedForm(t *testing.T) {
	c := newCase(board{throttleC: 80, airC: 50, idleRise: 22, parts: twoParts(0, 1, 20, 10)}, "camera", 1, 0)
	v, sustained := c.models[0].variants, (80-c.start.celsius())/20
	share := (sustained/10 - v[1].latency) / (v[0].latency - v[1].latency)
	if got, want := c.judge().bound, v[1].worth+share*(1-v[1].worth); share <= 0 || share >= 1 || math.Abs(got-want) > 0.006 {
		t.Errorf("got %.4f, want %.4f", got, want)
	}
}

type spy struct {
	ungoverned
	readings []float64
}

func (s *spy) Step(now time.Duration, r governor.Reading) governor.Decision {
	s.readings = append(s.readings, r.Celsius)
	return s.ungoverned.Step(now, r)
}

func TestThePi4MatchesItsPublishedTraceAndItsSensorIsPoor(t *testing.T) {
	pi := boards[0]
	room := pi.dynamics(surroundings{airC: 22, cooling: 1}, 0, 0)
	state := nodes{0, 47}
	for range int(300 / step) {
		state = room.next(state, 1)
	}
	if math.Abs(state.celsius()-72) > 1 {
		t.Errorf("got %.1f °C after 300 s, want 72", state.celsius())
	}

	s := &spy{}
	outcome, trace := newCase(pi, "camera", 1, 0).run(s, true)
	squares := 0.0
	for i, reading := range s.readings {
		miss := reading - trace[i].celsius
		if squares += miss * miss; math.Mod(reading, pi.sensor.quantum) != 0 {
			t.Fatalf("the reading %g is not quantised", reading)
		}
	}
	if noise := math.Sqrt(squares / float64(len(trace))); noise < pi.sensor.noise || outcome.Throttled < 0.5 || trace[len(trace)-9].slowest < 1.05*trace[40].slowest {
		t.Errorf("noise %.2f °C, %+v", noise, outcome)
	}
}

func TestThePlotIsWellFormed(t *testing.T) {
	c, err := NewCase("pi4", "two-models", 1, 0)
	if err != nil {
		t.Fatal(err)
	}
	svg := c.Run().SVG()
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); err == nil; {
		_, err = decoder.Token()
	}
	text := string(svg)
	if !errors.Is(err, io.EOF) || strings.Count(text, "<polyline") != 6 || strings.Count(text, "<polygon") != 12 ||
		!strings.Contains(text, "Simulated pi4") || strings.Contains(text, "NaN") || strings.Contains(text, "%!") {
		t.Errorf("got %v in %.500s", err, text)
	}
}
