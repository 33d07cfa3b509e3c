package serving

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/internal/npy"
	"edged/internal/protocol"
	"edged/release/selftest"
)

// candidate is for a board at 50 °C whose limit is 80 °C.
func (f *fixture) candidate(model string) Candidate {
	c := Candidate{Dir: f.t.TempDir(), Candidate: protocol.Candidate{File: "m.onnx", Inputs: []string{"x.npy"}}, Report: func(string) {}}
	c.Temperature = func() (float64, float64, bool) { return 50, 80, true }
	testmodel.Write(f.t, filepath.Join(c.Dir, c.File), model)
	if err := npy.WriteFile(filepath.Join(c.Dir, "x.npy"), npy.Array{Type: "float32", Shape: three.Shape, Data: three.Data}); err != nil {
		f.t.Fatal(err)
	}
	return c
}

func TestACandidateIsTimedUnseen(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles)
	start, changes := f.start, f.changes
	f.Engine = func() (string, int64) { return "fp32", 1 << 30 }
	f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		if !spec.Background || spec.Backend != worker.CPU || spec.Precision != "fp32" || spec.GPUBudget != 1<<30 {
			t.Errorf("it is not loaded in the background as a release would be: %+v", spec)
		}
		return start(ctx, spec)
	}
	timing, err := f.Time(t.Context(), f.candidate(square))
	if err != nil || timing.LatencyMs <= 0 || timing.Backend != worker.CPU {
		t.Fatalf("got %+v, %v", timing, err)
	}
	if models := f.Models(); len(models) != 1 || models[0].Requests != 0 || f.changes != changes {
		t.Errorf("the device reported %d changes, and serves %+v", f.changes-changes, models)
	}
	f.expect(f.lease(), three, "1a", 6)
}

func TestACandidateThatDoesNotRunIsAResult(t *testing.T) {
	f := newFixture(t)
	outside, wrong := f.candidate(square), f.candidate(square)
	outside.File = "../m.onnx"
	test, err := selftest.Make(testmodel.Write(t, filepath.Join(t.TempDir(), "other.onnx"), doubles))
	if err != nil {
		t.Fatal(err)
	}
	wrong.SelfTest = "test.json"
	testmodel.Write(t, filepath.Join(wrong.Dir, wrong.SelfTest), string(test))
	for want, c := range map[string]Candidate{"Levitate": f.candidate(testmodel.Binary("Levitate", 1)), "not among the files": outside, "self-test failed": wrong} {
		if timing, err := f.Time(t.Context(), c); err != nil || !strings.Contains(timing.Failure, want) {
			t.Errorf("got %+v, %v; want a failure with %q", timing, err, want)
		}
	}
}

// stall keeps each worker from ever loading, and counts them. onLoad is called as one begins.
func (f *fixture) stall(onLoad func()) (loads *atomic.Int32) {
	loads = new(atomic.Int32)
	f.start = func(ctx context.Context, _ worker.Spec) (worker.Worker, error) {
		loads.Add(1)
		onLoad()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return loads
}

func TestACandidateKeepsToTheMemoryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		const total = 4 << 30
		var available atomic.Uint64
		f.Memory = func() (uint64, uint64, error) { return available.Load(), total, nil }
		loads := f.stall(func() { available.Store(0) })

		available.Store(governor.Reserve(total) + 1<<20)
		_, err := f.Time(t.Context(), f.candidate(square))
		if !errors.Is(err, syscall.ENOMEM) || !strings.Contains(err.Error(), "1.0 MiB can be spared") || loads.Load() != 0 {
			t.Errorf("got %v after %d loads", err, loads.Load())
		}
		available.Store(total)
		if _, err := f.Time(t.Context(), f.candidate(square)); !errors.Is(err, errMemoryGone) {
			t.Errorf("got %v", err)
		}
	})
}

func TestACandidateKeepsToTheHeatBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		var heated atomic.Pointer[time.Time]
		loads := f.stall(func() { heated.Store(new(time.Now())) })
		c := f.candidate(square)
		c.Temperature = func() (float64, float64, bool) { return 73, 80, true }
		if _, err := f.Time(t.Context(), c); err == nil || !strings.Contains(err.Error(), "at 73 °C, and times nothing above 72 °C") || loads.Load() != 0 {
			t.Errorf("got %v after %d loads", err, loads.Load())
		}

		c.Temperature = func() (float64, float64, bool) { // each load heats the board for half a minute
			if at := heated.Load(); at != nil && time.Since(*at) < 30*time.Second {
				return 77, 80, true
			}
			return 70, 80, true
		}
		began := time.Now()
		if _, err := f.Time(t.Context(), c); !errors.Is(err, errHeated) || loads.Load() != maxHeatedAttempts || time.Since(began) < time.Minute {
			t.Errorf("got %v after %d loads in %s", err, loads.Load(), time.Since(began))
		}
	})
}

func TestACandidateWaitsForAGapAndForPacingToEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		w := stopwatch{device: f.device, scheduler: schedule.New(f.device, schedule.Config{Variants: 1})} // with no worker, a run would panic
		go func() {
			_ = schedule.New(f.device, schedule.Config{Variants: 1}).Do(t.Context(), schedule.Job{}, func(turn schedule.Turn) {
				turn.Measure(func() { time.Sleep(gapPatience + time.Second) })
			})
		}()
		synctest.Wait()
		if _, err := w.run(t.Context()); !errors.Is(err, errTooBusy) {
			t.Errorf("beside a run: %v", err)
		}
		f.device.Steer(governor.Decision{Duty: 0.5})
		if _, err := w.run(t.Context()); !errors.Is(err, errTooBusy) {
			t.Errorf("under pacing: %v", err)
		}
	})
}

func TestARunThatWasOverlappedIsNotTakenAtItsWord(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		backend        string
		took, own, cpu time.Duration
		want           time.Duration
		exact          bool
	}{
		"alone":                    {worker.CPU, 20 * ms, 20 * ms, 76 * ms, 20 * ms, true},
		"alone on one thread":      {worker.CPU, 20 * ms, 20 * ms, 20 * ms, 20 * ms, true},
		"behind a request":         {worker.CPU, 200 * ms, 110 * ms, 80 * ms, 20 * ms, false},
		"behind another process":   {worker.CPU, 900 * ms, 900 * ms, 80 * ms, 20 * ms, false},
		"alone on the GPU":         {worker.Vulkan, 20 * ms, 20 * ms, ms, 20 * ms, true},
		"with a request, on a GPU": {worker.Vulkan, 40 * ms, 20 * ms, ms, 20 * ms, false},
	} {
		l := lap{cpu: c.cpu, Result: worker.Result{Took: c.took, Own: c.own, Placement: worker.Placement{Backend: c.backend}}}
		if got, exact := l.alone(4); got != c.want || exact != c.exact {
			t.Errorf("%s: got %s, %t", name, got, exact)
		}
	}
	halfStarved := lap{cpu: 80 * ms, waited: 70 * ms, Result: worker.Result{Took: 40 * ms, Own: 40 * ms, Placement: worker.Placement{Backend: worker.CPU}}}
	if got, exact := halfStarved.alone(4); got != 20*ms || exact {
		t.Errorf("with half of the processor: got %s, %t", got, exact)
	}
}

// fakeBackend is a worker whose every run takes a set time, during which another model may run too.
type fakeBackend struct {
	worker.Worker
	name string
	run  func()
}

func (b fakeBackend) Run(context.Context, worker.Call) (worker.Result, error) {
	b.run()
	return worker.Result{Placement: worker.Placement{Backend: b.name}}, nil
}

func TestAutoIsCheckedWhereOtherWorkMayHaveMisledIt(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		onCPU time.Duration
		busy  bool
		want  string
	}{{10 * ms, false, worker.Vulkan}, {10 * ms, true, worker.CPU}, {100 * ms, true, worker.Vulkan}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.backend = worker.Auto
			other := schedule.New(f.device, schedule.Config{Variants: 1})
			f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
				fake := fakeBackend{name: worker.Vulkan, run: func() { time.Sleep(40 * ms) }}
				if spec.Backend == worker.CPU {
					fake = fakeBackend{name: worker.CPU, run: func() { time.Sleep(c.onCPU) }}
				}
				if alone := fake.run; c.busy {
					fake.run = func() { _ = other.Aside(ctx, schedule.Job{}, alone) }
				}
				spec.Backend = worker.CPU
				var err error
				fake.Worker, err = worker.InProcess(ctx, spec)
				return fake, err
			}
			if timing, err := f.Time(t.Context(), f.candidate(square)); err != nil || timing.Backend != c.want || timing.Estimated != c.busy {
				t.Errorf("%+v gave %+v, %v", c, timing, err)
			}
		})
	}
}
