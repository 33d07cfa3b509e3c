package serving

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/release/selftest"
)

// board has a GPU that prefers fp16. It computes wrongly in the places that a test names.
type board struct {
	wrong atomic.Pointer[[]string]
	lose  chan error
}

type onBoard struct {
	worker.Worker
	place worker.Placement
	wrong bool
	lose  chan error
}

func (b *board) breaks(places ...string) { b.wrong.Store(&places) }

func (b *board) start(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
	place := worker.Placement{Backend: worker.Vulkan, Precision: "fp16"}
	if spec.Backend == worker.CPU {
		place.Backend = worker.CPU
	}
	if spec.Backend == worker.CPU || spec.Precision == "fp32" {
		place.Precision = "fp32"
	}
	w, err := worker.InProcess(ctx, worker.Spec{Dir: spec.Dir, Variants: spec.Variants, Backend: worker.CPU})
	return onBoard{w, place, slices.Contains(*b.wrong.Load(), place.Backend+" "+place.Precision), b.lose}, err
}

func (w onBoard) Exited() <-chan error { return w.lose }

func (w onBoard) Variants() []worker.Variant {
	variants := w.Worker.Variants()
	variants[0].Entries[0].Placement = w.place
	return variants
}

func (w onBoard) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	result, err := w.Worker.Run(ctx, call)
	result.Placement = w.place
	if w.wrong {
		result.Outputs[0] = testmodel.Vector(1000)
	}
	return result, err
}

func withBoard(t *testing.T, backend string, wrong ...string) (*fixture, *board) {
	f, b := newFixture(t), &board{lose: make(chan error)}
	b.breaks(wrong...)
	f.start = b.start
	f.backend = backend
	f.changed = func() {}
	return f, b
}

func (f *fixture) tested(version string) Source {
	source := f.source("version = '"+version+"'", doubles)
	test, err := selftest.Make(source.Dir + "/a.onnx")
	if err != nil {
		f.t.Fatal(err)
	}
	source.Digest = "digest of " + version
	source.SelfTests = func(string) []byte { return test }
	return source
}

func (f *fixture) activate(source Source) {
	f.t.Helper()
	err := f.Activate(f.t.Context(), source, nil)
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expectDetour(who, place string) {
	f.t.Helper()
	f.expect(f.lease(), three, who, 6)
	m := f.Models()[0]
	failure, everywhere := f.FailedSelfTest("m")
	if m.Backend+" "+m.Precision != place || !m.Ready || !strings.Contains(m.Problem, "the self-test failed") || failure == "" || everywhere {
		f.t.Errorf("got %s %s with the problem %q and the failure %q, want %s", m.Backend, m.Precision, m.Problem, failure, place)
	}
}

const half, full, cpu = "vulkan fp16", "vulkan fp32", "cpu fp32"

func TestAFailedSelfTestTriesTheOtherPrecisionAndBackEnd(t *testing.T) {
	for _, c := range []struct {
		backend, want string
		wrong         []string
	}{
		{worker.Auto, full, []string{half}},
		{worker.Auto, cpu, []string{half, full}},
		{worker.Vulkan, full, []string{half}},
		{worker.Vulkan, cpu, []string{half, full}},
		{worker.CPU, full, []string{cpu}},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, _ := withBoard(t, c.backend, c.wrong...)
			f.activate(f.tested("1"))
			f.expectDetour("1a", c.want)
			time.Sleep(time.Minute)
			f.expectDetour("1a", c.want)
		})
	}
}

func TestWhatIsWrongEverywhereNeverServes(t *testing.T) {
	for _, backend := range []string{worker.Auto, worker.Vulkan, worker.CPU} {
		f, b := withBoard(t, backend, half, full, cpu)
		second := f.tested("2")
		err := f.Activate(t.Context(), second, nil)
		if !errors.Is(err, selftest.ErrWrong) || len(f.Models()) != 0 {
			t.Errorf("%s: got %v", backend, err)
		}
		b.breaks()
		f.activate(f.tested("1"))
		if failure, everywhere := f.FailedSelfTest("m"); failure == "" || !everywhere {
			t.Errorf("%s: an earlier release hides the failure", backend)
		}
		f.activate(second)
		if failure, _ := f.FailedSelfTest("m"); failure != "" {
			t.Errorf("%s: once it passes, got %q", backend, failure)
		}
	}
}

func TestOnlyAProvenReleaseLeavesANamedBackEndWhileAnotherServes(t *testing.T) {
	f, b := withBoard(t, worker.Vulkan)
	f.activate(f.tested("1"))
	b.breaks(half, full)
	second := f.tested("2")
	err := f.Activate(t.Context(), second, nil)
	if failure, _ := f.FailedSelfTest("m"); !errors.Is(err, selftest.ErrWrong) || failure != "" {
		t.Errorf("got %v, and the failure %q", err, failure)
	}
	second.Proven = true
	f.activate(second)
	f.expectDetour("2a", cpu)
}

func TestARestartedWorkerTakesTheSameDetours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, b := withBoard(t, worker.Vulkan)
		f.activate(f.tested("1"))
		restart := func(wrong ...string) {
			b.breaks(wrong...)
			b.lose <- errors.New("lost")
			synctest.Wait()
		}
		restart(half)
		f.expectDetour("1a", full)
		restart(half, full)
		f.expectDetour("1a", cpu)
		restart(half, full, cpu)
		if health, _ := f.Health("m", "digest of 1"); !strings.Contains(health.Down, "the self-test failed") {
			t.Errorf("got %+v", health)
		}
		b.breaks()
		time.Sleep(time.Minute)
		if m := f.Models()[0]; !m.Ready || m.Problem != "" || m.Precision != "fp16" {
			t.Errorf("once mended, got %+v", m)
		}
	})
}

func TestARottenReleaseShowsAsDownAndIsReplacedOnceRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, b := withBoard(t, worker.CPU)
		source := f.tested("1")
		f.activate(source)
		testmodel.Write(t, source.Dir+"/a.onnx", square)
		b.lose <- errors.New("lost")
		synctest.Wait()
		for range 2 {
			health, _ := f.Health("m", source.Digest)
			if !strings.Contains(health.Down, "changed on disk") || health.Crashes != 0 || health.Errors != 0 || f.Models()[0].Restarts != 0 {
				t.Errorf("got %+v", health)
			}
			f.want(Wishes{}, "changed on disk")
			time.Sleep(5 * time.Minute)
		}
		testmodel.Write(t, source.Dir+"/a.onnx", doubles)
		f.activate(source)
		if health, serves := f.Health("m", source.Digest); !serves || health.Down != "" {
			t.Errorf("once repaired, got %+v", health)
		}
		f.expect(f.lease(), three, "1a", 6)
	})
}
