package board

import (
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/client"
	"edged/internal/protocol/boardreport"
	"edged/internal/testenv"
	"edged/telemetry"
)

func TestAReplayedBoardIsTheReportsOwn(t *testing.T) {
	report, err := boardreport.ReadFile(filepath.Join(testenv.Root(), "internal/protocol/boardreport/testdata/made-up.json"))
	if err != nil {
		t.Fatal(err)
	}
	report.Heat.ThrottleC = 92
	b, err := New("one", Settings{Dir: t.TempDir(), Replay: report})
	if err != nil {
		t.Fatal(err)
	}
	r := telemetry.NewBoard(filepath.Join(b.dir, "sys")).Read(time.Now(), 0)
	if r.Board != "Made-up board (replayed)" || r.MemoryTotalBytes > 4<<30 || r.Temperature.Celsius != 55 || r.Temperature.LimitC != 92 {
		t.Errorf("%+v, %+v", r, r.Temperature)
	}

	// Under half load, the readings follow the report's two nodes 0.75 s late, with its noise.
	const ticks = 2000
	var offset, squares float64
	for i := range ticks {
		at := max(float64(i+1)*tick.Seconds()-0.75, 0)
		want := 55 + 6*(1-math.Exp(-at/5)) + 11*(1-math.Exp(-at/95))
		got := b.replay.step(b.celsius, 0.5)
		offset += (got - want) / ticks
		squares += (got - want) * (got - want) / ticks
		if steps := got / 0.55; math.Abs(steps-math.Round(steps)) > 1e-9 {
			t.Fatalf("%g is not a multiple of the sensor's step", got)
		}
	}
	if math.Abs(offset) > 0.06 || math.Abs(math.Sqrt(squares)-0.3) > 0.05 {
		t.Errorf("the readings are out by %.3f °C on average, with a deviation of %.3f °C", offset, math.Sqrt(squares))
	}

	report.Heat = boardreport.Heat{Detail: "no temperature sensor answers"}
	if err := CheckReplay(report); err == nil || !strings.Contains(err.Error(), "since no temperature sensor answers") {
		t.Error(err)
	}
}

func TestLoadIsTheShareOfTimeThatModelsRun(t *testing.T) {
	var meter loadMeter
	for _, c := range []struct {
		digest       string
		large, small uint64
		want         float64
	}{{"a", 0, 0, 0}, {"a", 4, 10, 0.3}, {"a", 4, 10, 0}, {"a", 100, 10, 1}, {"b", 2, 0, 0.1}, {"b", 0, 0, 0}} {
		ladder := []client.Rung{{Name: "large", Requests: c.large, RunMs: 50}, {Name: "small", Requests: c.small, RunMs: 10}}
		if got := meter.share([]client.Model{{Digest: c.digest, Ladder: ladder}}, time.Second); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v gives %g", c, got)
		}
	}
}
