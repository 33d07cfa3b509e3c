package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/engine"
	"edged/internal/testenv"
)

// callWhile makes a call with the least deadline, to a worker that does work.
func callWhile(t *testing.T, work func(*compileClock)) error {
	ours, theirs := net.Pipe()
	defer ours.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		if gob.NewDecoder(theirs).Decode(&request{}) == nil {
			out := &replier{out: gob.NewEncoder(theirs)}
			go out.beat(ctx)
			_ = out.answer(func() reply {
				work(&out.compiles)
				return reply{}
			})
		}
	}()
	p := &process{control: ours, in: gob.NewDecoder(ours), out: gob.NewEncoder(ours)}
	_, err := p.call(t.Context(), request{}, maxSilence, minRunDeadline)
	return err
}

func TestCompilingIsNotHangingButHasItsOwnBound(t *testing.T) {
	for name, c := range map[string]struct {
		compiles []time.Duration
		run      time.Duration
		want     error
	}{
		"many slow compiles":  {[]time.Duration{107 * time.Second, 54 * time.Second, 4 * time.Minute, 4 * time.Minute}, time.Second, nil},
		"a hang after one":    {[]time.Duration{time.Minute}, 3 * time.Minute, errNoResult},
		"a slow first run":    {[]time.Duration{time.Millisecond}, time.Minute, nil},
		"a hang with none":    {nil, 11 * time.Second, errNoResult},
		"one that never ends": {[]time.Duration{time.Second, 6 * time.Minute}, 0, errEndlessCompile},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := callWhile(t, func(clock *compileClock) {
				for _, took := range c.compiles {
					clock.observe(false)
					time.Sleep(took)
					clock.observe(true)
				}
				time.Sleep(c.run)
			})
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
			time.Sleep(time.Hour) // for the worker to end
		})
	}
}

func shorten(t *testing.T, limit *time.Duration, to time.Duration) {
	before := *limit
	*limit = to
	t.Cleanup(func() { *limit = before })
}

// onStandInGPU supervises real workers, to which a stand-in GPU seems the faster. The model doubles a row of any length.
func onStandInGPU(t *testing.T, backend string, host Host) *Supervisor {
	t.Helper()
	start := func(ctx context.Context, spec Spec) (Worker, error) {
		spec.PreferGPU = true
		return Subprocess("worker")(ctx, spec)
	}
	s, err := supervise(t, start, Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", -1))), Backend: backend}, host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func (s *Supervisor) best() Placement { return s.State().Variants[0].Placement() }

func awaitBackend(t *testing.T, s *Supervisor, backend string) {
	t.Helper()
	await(t, "the model to run on "+backend, func() bool { return s.State().Ready && s.best().Backend == backend && !s.Moving() })
}

func TestTheCPUStandsInForASlowCompiler(t *testing.T) {
	gpu := testenv.NewStandInGPU(t)
	shorten(t, &compilePatience, 0)
	gpu.SetStuck(true)
	s := onStandInGPU(t, Auto, quiet)
	expectStandIn := func(size int, why string) {
		t.Helper()
		expectAnswer(t, s, 0, size, 3)
		if state := s.State(); !state.Interim || s.best().Backend != CPU || s.best().Choice != why || state.Problem != "" {
			t.Fatalf("got %+v", state)
		}
		gpu.SetStuck(false)
		awaitBackend(t, s, Vulkan)
		expectAnswer(t, s, 0, size, 4)
	}
	expectStandIn(1, whileLoading)
	first := s.State().PID

	gpu.SetStuck(true)
	expectStandIn(4099, whileCompiling)
	if state := s.State(); state.PID != first || state.Restarts != 0 || state.Interim || !strings.HasPrefix(s.best().Choice, "it takes") {
		t.Errorf("the GPU's worker was %d, and now the state is %+v", first, state)
	}
}

func TestACompileThatNeverEndsCostsOneWorker(t *testing.T) {
	gpu := testenv.NewStandInGPU(t)
	host := quiet
	host.HasRoom = func(int) bool { return false }
	auto, named := onStandInGPU(t, Auto, host), onStandInGPU(t, Vulkan, host)
	shorten(t, &longestCompile, heartbeatEvery)
	gpu.SetStuck(true)

	expectAnswer(t, auto, 0, 4099, 3)
	if state := auto.State(); state.Restarts != 1 || auto.best().Backend != CPU || !strings.Contains(state.Problem, "stuck in its compiler") {
		t.Errorf("under auto: got %+v", state)
	}
	_, err := named.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(make([]float32, 4099)...)}, false)
	if !errors.Is(err, ErrUnavailable) || !errors.Is(err, errEndlessCompile) || named.State().Restarts != 1 {
		t.Errorf("under vulkan: got %v, with the state %+v", err, named.State())
	}
}

func TestAGPUThatComesLateIsUsed(t *testing.T) {
	gpu := testenv.NewStandInGPU(t)
	shorten(t, &lookForGPUEvery, 100*time.Millisecond)
	gpu.SetAbsent(true)
	_, err := supervise(t, Subprocess("worker"), Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: Vulkan}, quiet)
	if !errors.Is(err, ErrUnavailable) || !errors.Is(err, syscall.ENODEV) {
		t.Errorf("under vulkan, the failure must be one that is tried again: got %v", err)
	}

	host := quiet
	host.Root = t.TempDir()
	s := onStandInGPU(t, Auto, host)
	expectAnswer(t, s, 0, 1, 3)
	if best := s.best(); best.Backend != CPU || !strings.Contains(best.Choice, "will try a GPU that appears") {
		t.Errorf("got %+v", best)
	}
	gpu.SetAbsent(false)
	testmodel.Write(t, host.Root+"/dev/nvmap", "")
	awaitBackend(t, s, Vulkan)
	expectAnswer(t, s, 0, 1, 3)
}

func TestADriverThatIsStuckFromItsStartDoesNotKeepAModelFromServing(t *testing.T) {
	testenv.NewStandInGPU(t).SetStuck(true)
	host := quiet
	host.HasRoom = func(int) bool { return false }
	spec := Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: Auto, TimingLimit: 200 * time.Millisecond}
	s, err := supervise(t, Subprocess("worker"), spec, host)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expectAnswer(t, s, 0, 1, 3)
	if best := s.best(); best.Backend != CPU || best.NoGPU || !strings.Contains(best.Choice, "did not start in time") {
		t.Errorf("got %+v", best)
	}
}
