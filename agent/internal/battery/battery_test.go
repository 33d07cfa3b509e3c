package battery

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

const (
	idleW  = 6.0
	period = 2 * time.Second
)

// backend is how long an answer takes there, and what the board draws above idle meanwhile.
type backend struct{ seconds, watts float64 }

// laptop is simulated. Its gauge lags by 8 s and is noisy, and its GPU is the faster back end.
type laptop struct {
	Chooser
	backends map[string]backend
	rate     float64 // of requests
	budgetS  float64

	random        *rand.Rand
	now           time.Duration
	reading       Reading
	shownW, total float64
	latest        Move
	moves         []Move // that changed something
	onCPU         time.Duration
}

func newLaptop(seed uint64, gpu, cpu backend, rate float64) *laptop {
	return &laptop{backends: map[string]backend{"vulkan": gpu, "cpu": cpu}, rate: rate, random: rand.New(rand.NewPCG(seed, 0)), shownW: idleW, latest: Move{Model: "m"},
		reading: Reading{OnBattery: true, IdleWatts: idleW, Models: []Model{{Name: "m", Release: "1", Variant: "a", Backend: "vulkan", Other: "cpu"}}}}
}

func (l *laptop) run(length time.Duration) *Model {
	m := &l.reading.Models[0]
	for range length / period {
		on := l.backends[m.Backend]
		share := min(l.rate*on.seconds, 1)
		l.now += period
		l.total += share / on.seconds * period.Seconds()
		l.shownW += (idleW + share*on.watts - l.shownW) / 4
		l.reading.Joules += (l.shownW + 0.3*l.random.NormFloat64()) * period.Seconds()
		m.Busy += time.Duration(share * float64(period))
		m.Answers = int64(l.total)
		m.Work = int64(l.total) * 100
		m.OverBudget = l.budgetS > 0 && on.seconds > l.budgetS
		if m.Backend == "cpu" {
			l.onCPU += period
		}
		for _, move := range l.Step(l.now, l.reading) {
			if move != l.latest {
				l.latest = move
				l.moves = append(l.moves, move)
			}
			m.Backend = cmp.Or(move.Backend, "vulkan")
			m.Other = map[string]string{"cpu": "vulkan", "vulkan": "cpu"}[m.Backend]
		}
	}
	return m
}

var hungryGPU, frugalCPU = backend{0.02, 30}, backend{0.04, 8}

func TestTheCheaperBackEndServesOnBattery(t *testing.T) {
	for name, c := range map[string]struct {
		gpu, cpu  backend
		rate      float64
		want      string
		mostOnCPU time.Duration
	}{
		"the slower is cheaper":            {gpu: hungryGPU, cpu: frugalCPU, rate: 10, want: "cpu", mostOnCPU: time.Hour},
		"the faster is cheaper":            {gpu: backend{0.02, 12}, cpu: backend{0.04, 10}, rate: 10, want: "vulkan", mostOnCPU: 70 * time.Second},
		"callers take all that they can":   {gpu: hungryGPU, cpu: frugalCPU, rate: 1000, want: "cpu", mostOnCPU: time.Hour},
		"less power, but for much longer":  {gpu: hungryGPU, cpu: backend{0.2, 8}, rate: 1000, want: "vulkan", mostOnCPU: 70 * time.Second},
		"the cheaper cannot keep up":       {gpu: hungryGPU, cpu: backend{0.2, 1}, rate: 10, want: "vulkan", mostOnCPU: 10 * time.Second},
		"too few requests to tell or care": {gpu: hungryGPU, cpu: frugalCPU, rate: 0.5, want: "vulkan"},
	} {
		for seed := range uint64(20) {
			l := newLaptop(seed, c.gpu, c.cpu, c.rate)
			if got := l.run(time.Hour).Backend; got != c.want || l.onCPU > c.mostOnCPU {
				t.Fatalf("%s, seed %d: on %s after %s on the CPU, by %v", name, seed, got, l.onCPU, l.moves)
			}
		}
	}
}

func TestTheVerdictIsKeptAcrossTheMainsButNotAcrossReleases(t *testing.T) {
	l := newLaptop(1, hungryGPU, frugalCPU, 10)
	l.run(5 * time.Minute)
	if reason := l.moves[len(l.moves)-1].Reason; !strings.Contains(reason, "% less than on vulkan") {
		t.Errorf("the reason is %q", reason)
	}
	l.reading.OnBattery = false
	if m := l.run(period); m.Backend != "vulkan" {
		t.Error("it stays on the slower back end on the mains")
	}
	l.reading.OnBattery = true
	m := l.run(period)
	if m.Backend != "cpu" {
		t.Error("it has to measure again")
	}

	m.Release, m.Backend, m.Other = "2", "vulkan", "cpu"
	l.backends["cpu"] = backend{0.04, 25}
	if l.run(time.Hour).Backend != "vulkan" {
		t.Error("a new release goes by the verdict on the old one")
	}
}

func TestTheLatencyBudgetComesFirst(t *testing.T) {
	l := newLaptop(1, hungryGPU, frugalCPU, 10)
	l.budgetS = 0.03
	if l.run(time.Hour).Backend != "vulkan" || l.onCPU > period {
		t.Errorf("it was late for %s, by %v", l.onCPU, l.moves)
	}

	l = newLaptop(1, hungryGPU, frugalCPU, 10)
	l.run(5 * time.Minute)
	l.budgetS = 0.03
	if l.run(period).Backend != "vulkan" {
		t.Error("it stays on a back end that has become too slow")
	}
}

func TestFallingTrafficIsNotTakenForASaving(t *testing.T) {
	l := newLaptop(1, backend{0.02, 12}, backend{0.04, 10}, 15)
	l.run(64 * time.Second)
	l.rate = 3
	if l.run(5*time.Minute).Backend != "vulkan" || len(l.moves) != 2 {
		t.Errorf("got %v", l.moves)
	}
}
