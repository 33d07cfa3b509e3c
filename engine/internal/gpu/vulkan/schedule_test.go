package vulkan

import (
	"strings"
	"testing"
	"time"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

func TestAnImageOf4096By4096(t *testing.T) {
	d, _ := openValidated(t, "pi")
	m := enginetest.New(1)
	// The transpose takes 131,072 workgroups. The convolution's padded input is beyond the range, so the CPU takes it.
	x := m.Transpose(m.Op("Relu", nil, m.Input(1, 1, 4096, 4095)), 0, 1, 3, 2)
	m.Output(m.Op("Abs", nil, x), m.Conv(x, 2, 1, attrs{"strides": []int{64, 64}}))
	c, err := m.Case()
	if c.Slow = true; err == nil {
		d.pace.Store(1e12)
		_, err = c.Check(d.accelerator(false), enginetest.ToleranceFP32)
	}
	if err != nil {
		t.Error(err)
	}
}

// The devices are modelled: a submission takes its work at the device's rate, which a longer one would show only by chance.
func TestSubmissionsSettleUnder100ms(t *testing.T) {
	m := enginetest.New(1)
	m.Output(m.Conv(m.Conv(m.Input(1, 64, 256, 256), 256, 3, nil), 64, 1, nil))
	steps := planOf(t, m, dispatch.Target{Limits: dispatch.Limits{MaxThreads: 256, SharedBytes: 16 << 10, MaxBufferBytes: 1 << 30, Cores: 1}}).Steps
	for _, rate := range []float64{5e8, 1e10, 1e13} {
		var done []int
		submit := func(pieces []piece) time.Duration {
			took := 50 * time.Microsecond
			for _, p := range pieces {
				if p.first != done[p.step] || p.count > 1000 {
					t.Fatalf("piece %v follows %d workgroups", p, done[p.step])
				}
				done[p.step] += p.count
				took += time.Duration(1e9 * work(steps[p.step]) * float64(p.count) / float64(steps[p.step].Workgroups) / rate)
			}
			if took >= 100*time.Millisecond {
				t.Fatalf("at %g a second, a submission takes %v", rate, took)
			}
			return took
		}
		pace, first, later := firstPace, 0, 0
		done = make([]int, len(steps))
		for at := (piece{}); at.step < len(steps); first++ {
			var pieces []piece
			pieces, at = take(steps, at, pace, 1000)
			pace = paceAfter(steps, pieces, pace, submit(pieces))
		}
		for range 3 {
			var slowest time.Duration
			all := cut(steps, pace, 1000)
			done = make([]int, len(steps))
			for _, pieces := range all {
				slowest = max(slowest, submit(pieces))
			}
			pace, later = nextPace(pace, slowest, len(all)), len(all)
		}
		if last := len(steps) - 1; done[last] != steps[last].Workgroups || rate == 1e13 && (first > 5 || later != 1) {
			t.Errorf("at %g a second it does %v workgroups, in %d submissions at first and %d later", rate, done, first, later)
		}
	}
	if got := nextPace(1e9, 200*time.Millisecond, 1); got != 1e9/8 {
		t.Errorf("after a slow submission the pace is %g", got)
	}
}

func TestManySubmissionsGiveTheSameAnswer(t *testing.T) {
	d, _ := openValidated(t, "fp16")
	d.pace.Store(1000)
	m := enginetest.New(1)
	if err := m.Output(awkwardConv(m)).Check(d.accelerator(false), enginetest.ToleranceFP32); err != nil { // it compares runs to the bit
		t.Error(err)
	}
}

func TestASubmissionThatDoesNothingIsNoticed(t *testing.T) {
	d, _ := openValidated(t, "pi")
	m := enginetest.New(1)
	p := load(t, d, planOf(t, m.Output(m.Op("Relu", nil, m.Input(4))), d.Target(false)))
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	p.schedule.close()
	p.schedule.batches = []*batch{{}}
	if err := p.schedule.batches[0].record(d, func(vk.CommandBuffer) {}); err != nil {
		t.Fatal(err)
	}
	if err := p.Run(); err == nil || !strings.Contains(err.Error(), "did not finish") {
		t.Errorf("got %v", err)
	}
}

func TestImposedLimitsAreEnforced(t *testing.T) {
	d, _ := openValidated(t, " Pi ")
	m := enginetest.New(1)
	m.Output(m.Op("Relu", nil, m.Input(4)))
	for _, exceed := range []func(*dispatch.Step){
		func(s *dispatch.Step) { s.Threads = 512 }, func(s *dispatch.Step) { s.SharedQuads = 1025 },
	} {
		plan := planOf(t, m, d.Target(false))
		exceed(plan.Steps[0])
		if _, err := d.load(plan, nil); err == nil || !strings.Contains(err.Error(), "limited to pi") {
			t.Errorf("got %v", err)
		}
	}
	t.Setenv(LimitsVariable, "pie")
	if _, err := Open(nil); err == nil || !strings.Contains(err.Error(), "pi, fp16 or full") {
		t.Errorf("got %v", err)
	}
}
