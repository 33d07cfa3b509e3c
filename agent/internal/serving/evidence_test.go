package serving

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/internal/protocol"
	"edged/telemetry/meter"
)

// slow takes a set time for each element.
type slow struct {
	worker.Worker
	each time.Duration
}

func (w slow) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	time.Sleep(w.each * time.Duration(call.Inputs[0].Shape[0]))
	return w.Worker.Run(ctx, call)
}

// bench serves releases of a set speed, each with a budget of 100 ms, in virtual time.
type bench struct {
	*fixture
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, Registry: NewRegistry(nil, worker.CPU, slog.New(slog.DiscardHandler), func() {})}
		f.Meter = &meter.Meter{}
		f.MarkStarted()
		defer f.Close()
		test(&bench{fixture: f})
	})
}

func (b *bench) release(version string, each time.Duration) {
	b.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		w, err := worker.InProcess(ctx, spec)
		return slow{w, each}, err
	}
	b.serve("version = '"+version+"'\nlatency_budget = '100ms'", testmodel.Binary("Add", -1))
	b.Meter.Take()
}

// burst sends that many requests at once.
func (b *bench) burst(count, size int) {
	var callers sync.WaitGroup
	for range count {
		callers.Go(func() {
			lease := b.lease()
			defer lease.Done()
			_, _, err := lease.Infer(b.t.Context(), []Tensor{{"x", testmodel.Vector(make([]float32, size)...)}})
			if err != nil {
				b.t.Error(err)
			}
		})
	}
	callers.Wait()
}

// expect checks the late answers that the trial is shown, and the requests and p99 that the controller's gates are.
func (b *bench) expect(late uint64, requests int64, p99 time.Duration) {
	b.t.Helper()
	health, _ := b.Health("m", "")
	if health.Late != late || health.Errors != 0 {
		b.t.Errorf("the trial is shown %+v, want %d late", health, late)
	}
	var judged protocol.Sketch
	var counted int64
	for _, m := range b.Meter.Take().Models {
		counted += m.Latency.Count()
		if !m.Fallback {
			judged.Merge(m.Latency)
		}
	}
	got, want := judged.QuantileMs(0.99), milliseconds(p99)
	if counted != requests || got < 0.9*want || got > 1.1*want {
		b.t.Errorf("the gates are shown %d requests with a p99 of %g ms, want %d and %g", counted, got, requests, want)
	}
}

func TestAQueueAndPacingAreNoEvidence(t *testing.T) {
	for _, duty := range []float64{1, 0.2} {
		onBench(t, func(b *bench) {
			b.release("1", 20*time.Millisecond)
			b.device.Steer(governor.Decision{Duty: duty})
			b.burst(100, 1)
			b.expect(0, 100, 20*time.Millisecond)
			if m := b.Models()[0]; m.LatencyP99Ms < 1000 {
				t.Errorf("the status hides the callers' wait: %g ms", m.LatencyP99Ms)
			}
		})
	}
}

func TestSteppingDownForAQueueIsNoEvidence(t *testing.T) {
	onBench(t, func(b *bench) {
		b.start = worker.InProcess
		b.serve("version = '1'\nlatency_budget = '100ms'", doubles, square)
		for best, blamed := range map[time.Duration]bool{20 * time.Millisecond: false, 200 * time.Millisecond: true} {
			b.decide(governor.Choice{Variant: 1, Cause: governor.Latency, Latency: governor.Ladder{best, time.Millisecond}})
			report := protocol.Report{Models: []protocol.ModelReport{b.Models()[0].Report()}}
			var gauge meter.Meter
			gauge.Observe(report)
			time.Sleep(time.Minute)
			gauge.Observe(report)
			if got := gauge.Take().Models[0]; got.Fallback != blamed || !report.Models[0].Fallback {
				t.Errorf("with a best variant of %s, the gates are shown %+v", best, got)
			}
		}
	})
}

func TestLargeRequestsAreNoEvidence(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", 10*time.Millisecond)
		b.burst(40, 2)
		b.burst(1, 50)
		b.release("2", 10*time.Millisecond)
		b.burst(5, 2)
		b.burst(30, 50)
		b.expect(0, 35, 20*time.Millisecond)
	})
}

func TestAReleaseWithLargerInputsIsStillTimed(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", 10*time.Millisecond)
		b.burst(30, 1)
		b.release("2", 10*time.Millisecond)
		lease := b.lease()
		defer lease.Done()
		lease.testify(plan{}, attempt{own: 80 * time.Millisecond, size: 4, allowance: 1, sizedByRelease: true}, nil)
		b.expect(0, 1, 80*time.Millisecond)
	})
}

func TestASlowReleaseIsStillCaught(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", 200*time.Millisecond)
		b.burst(30, 1)
		b.expect(30, 30, 200*time.Millisecond)
	})
}

func TestAReleaseIsHeldToTheSizesThatTheLastAnsweredInTime(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", time.Millisecond)
		b.burst(30, 50)
		b.release("2", 10*time.Millisecond)
		b.burst(30, 50)
		b.expect(30, 30, 500*time.Millisecond)
	})
}

func TestAHangUpCountsOnlyOnceTheRunIsAlreadyTooSlow(t *testing.T) {
	onBench(t, func(b *bench) {
		b.release("1", 20*time.Millisecond)
		b.burst(1, 1)
		b.release("2", 20*time.Millisecond)
		lease := b.lease()
		defer lease.Done()
		lease.testify(plan{}, attempt{own: time.Millisecond, size: 1, allowance: 1}, context.Canceled)
		lease.testify(plan{}, attempt{own: time.Minute, size: 1000, allowance: 1e6}, context.Canceled)
		lease.testify(plan{}, attempt{own: time.Second, size: 1, allowance: 1}, errDeadline)
		b.expect(1, 1, time.Second)
	})
}
