package serving

import (
	"context"
	"errors"
	"fmt"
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
	"edged/engine"
	"edged/release/fit"
	"edged/release/manifest"
)

// decide stands in for the governor, and returns what it was shown.
func (f *fixture) decide(choice governor.Choice) (load governor.Load) {
	f.Steer(func(loads []governor.Load) governor.Decision {
		load = loads[0]
		return governor.Decision{Duty: 1, Models: []governor.Choice{choice}}
	})
	f.draining.Wait()
	return load
}

func (f *fixture) choose(variant int) { f.decide(governor.Choice{Variant: variant}) }

// ask returns the variant that answered, or the refusal.
func (f *fixture) ask(w Wishes) string {
	lease, err := f.Lease(WithWishes(f.t.Context(), w), "m", "")
	if err != nil {
		return err.Error()
	}
	defer lease.Done()
	_, origin, err := lease.Infer(f.t.Context(), []Tensor{{"x", three}})
	if err != nil {
		return err.Error()
	}
	return "by " + origin.Variant
}

func (f *fixture) want(w Wishes, want string) {
	f.t.Helper()
	if got := f.ask(w); !strings.Contains(got, want) {
		f.t.Errorf("%+v: got %q, want %q", w, got, want)
	}
}

func TestDeadlinesAndLowestVariants(t *testing.T) { synctest.Test(t, tryDeadlinesAndLowestVariants) }

func tryDeadlinesAndLowestVariants(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles, square, doubles)
	in := func(d time.Duration) time.Time { return time.Now().Add(d) }
	f.decide(governor.Choice{Latency: governor.Ladder{time.Hour, 10 * time.Minute, 2 * time.Minute}})
	f.want(Wishes{}, "by a")
	f.want(Wishes{Deadline: in(2 * time.Hour)}, "by a")
	f.want(Wishes{Deadline: in(time.Hour)}, "by b")
	f.want(Wishes{Deadline: in(5 * time.Minute)}, "by c")
	f.want(Wishes{Deadline: in(5 * time.Minute), Lowest: "b"}, "deadline: b runs for about 10m0s")
	f.want(Wishes{Deadline: in(time.Minute)}, "deadline: c runs for about 2m0s")
	time.Sleep(schedule.ProbeAfter)
	f.want(Wishes{Deadline: in(time.Minute)}, "by c")

	f.choose(2)
	f.want(Wishes{Lowest: "B"}, "by b")
	f.want(Wishes{Lowest: "z"}, `no variant "z": its variants are a, b, c`)
	f.want(Wishes{Deadline: in(-time.Second)}, "the model is unavailable")
	if m := f.Models()[0]; m.Errors != 0 {
		t.Errorf("refusals count against the release: %+v", m)
	}
}

func TestAQueueLightensARequestThatWouldBeLate(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'\nlatency_budget = '10m'", doubles, square)
	slow := governor.Choice{Latency: governor.Ladder{5 * time.Minute, time.Minute}}
	f.decide(slow)
	f.want(Wishes{}, "by a")
	f.release("m").scheduler.Admit(schedule.Demand{Ladder: slow.Latency})
	f.want(Wishes{}, "by b")
	if l := f.decide(slow); l.Arrived != 2 || l.Late != 1 || l.Variants[1].Answered != 1 || l.Variants[1].Busy <= 0 || l.Budget != 10*time.Minute {
		t.Errorf("the governor was shown %+v", l)
	}
	f.device.Steer(governor.Decision{Duty: 0.5})
	f.want(Wishes{}, "requests are paced, and this one would wait 10m0s")
	f.device.Steer(governor.Decision{Duty: 0.5, Shed: true})
	f.want(Wishes{}, "and miss the latency budget of 10m0s")
	f.device.Steer(governor.Decision{Duty: 0.5, PacedFor: governor.Power})
	f.want(Wishes{}, "the board is at its power budget, so requests are paced")
}

func TestPins(t *testing.T) {
	f := newFixture(t)
	f.SetFleetPins(map[string]string{"m": "b"})
	f.serve("version = '1'", doubles, square, doubles)
	f.want(Wishes{}, "by b")
	if err := errors.Join(f.Pin("m", "z"), f.Pin("n", "a")); !errors.Is(err, engine.ErrInput) || !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
	if err := f.Pin("m", "c"); err != nil {
		t.Fatal(err)
	}
	f.serve("version = '2'", doubles, square, doubles)
	f.want(Wishes{}, "by c")
	f.want(Wishes{Lowest: "b"}, "an operator has pinned c")
	f.SetFleetPins(nil)
	if err := f.Pin("m", ""); err != nil {
		t.Fatal(err)
	}
	f.want(Wishes{}, "by a")
}

func TestOnlyWhatFitsIsLoaded(t *testing.T) {
	f := newFixture(t)
	var spare atomic.Uint64
	f.Memory = func() (uint64, uint64, error) { return governor.Reserve(1<<30) + spare.Load(), 1 << 30, nil }
	source := f.source("version = '1'", doubles, square)
	lightest, err := fit.OnCPU(source.Dir, manifest.Variant{Entries: manifest.OneFile("b.onnx")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	needed := uint64(lightest.Host.Peak())
	spare.Store(needed - 1)
	if err := f.Activate(t.Context(), source, nil); !errors.Is(err, syscall.ENOMEM) || !errors.Is(err, worker.ErrUnavailable) ||
		!strings.Contains(err.Error(), fmt.Sprintf("needs about %d MiB for its lightest variant", needed>>20)) {
		t.Fatalf("got %v", err)
	}
	spare.Store(needed)
	if err := f.Activate(t.Context(), source, nil); err != nil {
		t.Fatal(err)
	}
	f.expect(f.lease(), three, "1b", 9)
	f.want(Wishes{Lowest: "a"}, "memory is short")
	if m := f.Models()[0]; m.Ladder[0].Loaded || m.Reason != "memory is short, so a is not loaded" {
		t.Errorf("got %+v", m)
	}

	spare.Store(100 << 20)
	f.decide(governor.Choice{First: 0})
	f.expect(f.lease(), three, "1a", 6)
	f.decide(governor.Choice{First: 1})
	f.expect(f.lease(), three, "1b", 9)

	testmodel.Write(t, source.Dir+"/a.onnx", square)
	f.decide(governor.Choice{First: 0})
	f.expect(f.lease(), three, "1b", 9) // the altered file is never loaded
	if m := f.Models()[0]; m.Requests != 4 || m.WorkerRestarts != 0 {
		t.Errorf("got %+v", m)
	}
}

func TestTheOldReleaseMakesRoomForTheNew(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles, square)
	old := f.release("m")
	f.Memory = func() (uint64, uint64, error) { return uint64(old.first()) << 30, 4 << 30, nil }
	f.serve("version = '2'", doubles, square)
	f.expect(f.lease(), three, "2a", 6)
}

type fullGPU struct{ worker.Worker }

func (w fullGPU) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	if call.Variant == 0 {
		return worker.Result{}, engine.ErrOutOfMemory
	}
	return w.Worker.Run(ctx, call)
}

func TestALighterVariantAnswersWhenTheGPUIsFull(t *testing.T) {
	f := newFixture(t)
	f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		if len(spec.Variants) > 2 {
			return nil, engine.ErrOutOfMemory
		}
		w, err := worker.InProcess(ctx, spec)
		return fullGPU{w}, err
	}
	f.serve("version = '1'", doubles, doubles, square)
	f.expect(f.lease(), three, "1c", 9)
	if m := f.Models()[0]; m.Errors != 0 || m.Variant != "c" {
		t.Errorf("got %+v", m)
	}
}

func FuzzParseDeadline(f *testing.F) {
	for header, want := range map[string]time.Duration{"": 0, "50ms": 50e6, " 1.5 S": 1500e6, "250": 250e6, "0": -1, "-1s": -1, "soon": -1, "25h": -1} {
		if got, err := ParseDeadline(header); got != max(want, 0) || (err != nil) != (want < 0) {
			f.Errorf("%q: got %s, %v", header, got, err)
		}
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if got, err := ParseDeadline(header); got < 0 || got > 24*time.Hour || err != nil && !errors.Is(err, engine.ErrInput) {
			t.Errorf("%q: got %s, %v", header, got, err)
		}
	})
}

func TestALoneOutputKeepsItsNameWhileTheBestVariantIsNotLoaded(t *testing.T) {
	f := newFixture(t)
	f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		if len(spec.Variants) > 1 {
			return nil, engine.ErrOutOfMemory
		}
		return worker.InProcess(ctx, spec)
	}
	f.serve("version = '1'", doubles, testmodel.Graph([]int{1}, relu("191")))
	lease := f.lease()
	defer lease.Done()
	outputs, origin, err := lease.Infer(t.Context(), []Tensor{{"x", three}})
	if err != nil || origin.Variant != "b" || outputs[0].Name != "y" {
		t.Errorf("got %v from %v, %v; want y from b", outputs, origin, err)
	}
}

func TestAMixGivesEachStepsFirstRequestsTheBetterVariant(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles, square, doubles)
	mixed := governor.Choice{Variant: 2, Mix: governor.Mix{Better: 0, Quota: 2, Lighter: 2}}
	for range 2 {
		f.decide(mixed)
		lease := f.lease()
		if _, _, err := lease.Infer(t.Context(), []Tensor{{"unknown", three}}); !errors.Is(err, engine.ErrInput) {
			t.Errorf("got %v", err)
		}
		lease.Done()
		for _, want := range []string{"by a", "by a", "by c"} {
			f.want(Wishes{}, want)
		}
		f.want(Wishes{Lowest: "b"}, "by b")
	}
	if l := f.decide(mixed); l.Arrived != 4 || l.Sticky || l.Variants[0].Backend != "cpu" {
		t.Errorf("the governor was shown %+v", l)
	}
	if err := f.Pin("m", "b"); err != nil {
		t.Fatal(err)
	}
	f.want(Wishes{}, "by b")
}
