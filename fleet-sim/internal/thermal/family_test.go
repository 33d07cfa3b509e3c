package thermal

import (
	"math"
	"strings"
	"testing"

	"edged/internal/protocol/boardreport"
)

// The soak test runs many more.
func TestASampleOfRandomBoards(t *testing.T) { expectRandomTargets(t, 8, 0.85, 0.7) }

// expectRandomTargets holds the means to the targets, and takes the least shares of the boards that must meet each.
func expectRandomTargets(t *testing.T, boards int, leastCool, leastGood float64) {
	f, err := CompareRandom(t.Context(), boards, false)
	if err == nil {
		err = f.Print(t.Output())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		run   int
		group string
	}{{ours, ""}, {ours, firstMinutes}, {restarted, firstMinutes}, {misled, firstMinutes}} {
		if got := f.tally(c.run, c.group); got.over > mostThrottled || got.quality < leastOfOracleWhenRandom {
			t.Errorf("run %d, %s: got %+v", c.run, c.group, got)
		}
	}
	if got := f.tally(ours, ""); float64(got.cool) < leastCool*float64(boards) || float64(got.good) < leastGood*float64(boards) {
		t.Errorf("too few boards meet the targets: %+v", got)
	}
	// The oracle takes a request's heat when it arrives. Where requests come in clumps, a queue spreads it, and so gains a little.
	const queuesGain = 0.001
	for _, m := range f.members {
		for run, o := range m.outcomes {
			if o.Throttled == 0 && o.Quality > m.bound+queuesGain {
				t.Errorf("seed %d: run %d beats the oracle", m.seed, run)
			}
		}
	}
}

// With leakage, the oracle's linear board must never be hotter than the true one, or its figure would be no bound.
func TestTheOraclesBoardIsNoHotterThanTheTrueOne(t *testing.T) {
	for seed := uint64(0); seed < 40; seed += 2 {
		c := randomCase(seed)
		o := c.newOracle()
		for i, s := range c.unattended(lightest) {
			if linear := c.board.throttleC - o.room[i]; linear > s.celsius()+0.05 {
				t.Fatalf("seed %d, step %d: %.2f °C against %.2f", seed, i, linear, s.celsius())
			}
		}
		if v := c.judge(); !v.avoidable || v.needless || math.Abs(v.bound-v.reached) > 5*oracleGap {
			t.Errorf("seed %d: got %+v", seed, v)
		}
	}
}

func TestAReportedBoardIsReplayed(t *testing.T) {
	fitted := &boardreport.Thermal{IdleC: 55, NoiseC: 0.2, DelaySeconds: 0.5}
	for _, node := range [][2]float64{{12, 4}, {30, 80}} {
		fitted.Nodes = append(fitted.Nodes, boardreport.Node{RiseC: boardreport.Estimate{Value: node[0]}, Seconds: boardreport.Estimate{Value: node[1]}})
	}
	report := &boardreport.Report{Heat: boardreport.Heat{ThrottleC: 80, LimitC: 80, Model: fitted}}
	c, err := Replay(report, "camera", 1, 0, 5)
	if err != nil {
		t.Fatal(err)
	}
	s := c.start
	for range int(80 / step) {
		s = c.board.advance(s, c.around[0], 1)
	}
	if want := 55 + 5 + 12 + 30*(1-1/math.E); math.Abs(s.celsius()-want) > 0.01 {
		t.Errorf("got %.2f °C after 80 s of full load, want %.2f", s.celsius(), want)
	}
	if r := c.Run(); r.outcomes[none].Throttled < 0.5 || r.outcomes[ours].Throttled > mostThrottled || strings.Contains(string(r.SVG()), "NaN") {
		t.Errorf("got %+v", r.outcomes)
	}

	report.Heat = boardreport.Heat{Outcome: boardreport.HeatNoSensor}
	if _, err := Replay(report, "camera", 1, 0, 0); err == nil || !strings.Contains(err.Error(), `ended as "no_sensor"`) {
		t.Errorf("got %v", err)
	}
}
