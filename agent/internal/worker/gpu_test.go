package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/engine"
)

// No real driver commits these two faults on demand.
var errDeviceLost, errGPUFull = errors.New("submit: the device was lost"), fmt.Errorf("allocate: %w", engine.ErrOutOfMemory)

// fakeGPU runs on the CPU, claims Vulkan, and fails as a test says.
type fakeGPU struct {
	lost, absent atomic.Bool
	holds        atomic.Int32 // variants at once; zero for any number
	tooLarge     atomic.Int32 // variants before this one run out of memory
	starts       atomic.Int32
}

type onFakeGPU struct {
	Worker
	gpu    *fakeGPU
	offset int
}

func (g *fakeGPU) supervise(t *testing.T, backend string, host Host) (*Supervisor, error) {
	files := []string{modelFile(t, testmodel.Binary("Add", -1)), modelFile(t, testmodel.Binary("Mul", -1))}
	s, err := supervise(t, func(ctx context.Context, spec Spec) (Worker, error) {
		if spec.Backend == CPU || spec.Backend == Auto && g.absent.Load() {
			return InProcess(ctx, Spec{Dir: spec.Dir, Variants: spec.Variants, Backend: CPU})
		}
		if g.starts.Add(1); g.lost.Load() {
			return nil, errDeviceLost
		} else if holds := int(g.holds.Load()); holds > 0 && len(spec.Variants) > holds {
			return nil, errGPUFull
		}
		w, err := InProcess(ctx, Spec{Dir: spec.Dir, Variants: spec.Variants, Backend: CPU})
		return onFakeGPU{w, g, len(files) - len(spec.Variants)}, err
	}, Spec{Variants: ladderOf(files...), Backend: backend}, host)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func (w onFakeGPU) Variants() []Variant {
	variants := w.Worker.Variants()
	for i := range variants {
		variants[i].Entries[0].Backend = Vulkan
	}
	return variants
}

func (w onFakeGPU) Run(ctx context.Context, call Call) (Result, error) {
	if w.gpu.lost.Load() {
		return Result{}, errDeviceLost
	} else if w.offset+call.Variant < int(w.gpu.tooLarge.Load()) {
		return Result{}, errGPUFull
	}
	result, err := w.Worker.Run(ctx, call)
	result.Backend = Vulkan
	return result, err
}

func mustSupervise(t *testing.T, g *fakeGPU, backend string, host Host) *Supervisor {
	t.Parallel()
	s, err := g.supervise(t, backend, host)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectBackend(t *testing.T, s *Supervisor, want, problem string) {
	t.Helper()
	expectAnswer(t, s, 1, 1, 3)
	if state := s.State(); !state.Ready || state.Variants[1].Placement().Backend != want || !strings.Contains(state.Problem, problem) || (problem == "") != (state.Problem == "") {
		t.Errorf("got %+v, want %s and the problem %q", state, want, problem)
	}
}

func TestALostGPUIsLeftAndTriedAgainWithBackOff(t *testing.T) {
	var mu sync.Mutex
	var heard []string
	gpu, host := &fakeGPU{}, quiet
	host.Notify = func(state, _ string) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, state)
	}
	s := mustSupervise(t, gpu, Auto, host)
	expectBackend(t, s, Vulkan, "")
	gpu.lost.Store(true)
	lost := time.Now()
	expectBackend(t, s, CPU, "the device was lost")
	await(t, "the GPU to be tried", func() bool { return gpu.starts.Load() == 2 })
	expectBackend(t, s, CPU, "the device was lost")
	gpu.lost.Store(false)
	await(t, "the GPU to return", func() bool { return s.State().Problem == "" })
	expectBackend(t, s, Vulkan, "")
	if starts := gpu.starts.Load(); starts == 3 && time.Since(lost) < 3*firstGPURetry {
		t.Errorf("the second try came after only %s", time.Since(lost))
	}
	mu.Lock()
	defer mu.Unlock()
	if got := strings.Join(heard, " "); got != "lost cpu ready ready" || s.State().Restarts != 1 {
		t.Errorf("heard %s, with %d restarts", got, s.State().Restarts)
	}
}

func TestAGPUThatTheEngineQuietlyLeavesIsTriedAgain(t *testing.T) {
	gpu := &fakeGPU{}
	s := mustSupervise(t, gpu, Auto, quiet)
	gpu.absent.Store(true)
	_ = s.inTurn(t.Context(), schedule.Job{}, func(ctx context.Context) { s.replace(ctx, errStopped) })
	expectBackend(t, s, CPU, "no longer usable")
	gpu.absent.Store(false)
	await(t, "the GPU to return", func() bool { return s.State().Problem == "" })
	expectBackend(t, s, Vulkan, "")
}

func TestAForcedGPUThatIsLostRefusesTruthfullyAndRecovers(t *testing.T) {
	gpu := &fakeGPU{}
	s := mustSupervise(t, gpu, Vulkan, quiet)
	gpu.lost.Store(true)
	var refusal Unavailable
	if _, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, true); !errors.As(err, &refusal) ||
		!strings.Contains(err.Error(), "the device was lost") || refusal.Retry <= 0 || s.State().Ready {
		t.Errorf("got %v, retry in %s, with the state %+v", err, refusal.Retry, s.State())
	}
	gpu.lost.Store(false)
	await(t, "a worker", func() bool { return s.State().Ready })
	expectBackend(t, s, Vulkan, "")
}

func TestOutOfMemoryCostsAVariantAndThenTheGPU(t *testing.T) {
	gpu := &fakeGPU{}
	s := mustSupervise(t, gpu, Auto, quiet)
	gpu.tooLarge.Store(1)
	for range 2 {
		if _, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, true); !errors.Is(err, ErrNoMemory) || s.State().First != 1 {
			t.Errorf("got %v, with the state %+v", err, s.State())
		}
	}
	expectBackend(t, s, Vulkan, "")
	gpu.tooLarge.Store(2)
	expectBackend(t, s, CPU, "out of GPU memory")
}

func TestALadderTooLargeForTheGPU(t *testing.T) {
	gpu := &fakeGPU{}
	s := mustSupervise(t, gpu, Vulkan, quiet)
	gpu.holds.Store(1)
	_ = s.inTurn(t.Context(), schedule.Job{}, func(ctx context.Context) { s.replace(ctx, errStopped) })
	if expectBackend(t, s, Vulkan, ""); s.State().First != 1 {
		t.Errorf("got %+v", s.State())
	}
	if _, err := gpu.supervise(t, Auto, quiet); !errors.Is(err, ErrNoMemory) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnloadedVariantStaysOutOfTheNextWorker(t *testing.T) {
	s := supervised(t)
	if err := s.Unload(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	expectAnswer(t, s, 1, 1, 3)
	signal(t, s.State().PID, syscall.SIGKILL)
	expectAnswer(t, s, 1, 1, 4)
	if _, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, true); !errors.Is(err, ErrNoMemory) {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerFrozenWhileIdleIsReplacedUnasked(t *testing.T) {
	t.Parallel()
	s := supervised(t)
	signal(t, s.State().PID, syscall.SIGSTOP)
	await(t, "a new worker", func() bool { return s.State().Restarts == 1 && s.State().Ready })
}

func TestAWorkerHalvesItsThreadsWhenAsked(t *testing.T) {
	all := engine.Threads()
	limitThreads(true)
	few := engine.Threads()
	if limitThreads(false); few != max(all/2, 1) || engine.Threads() != all {
		t.Errorf("of %d threads, got %d and then %d", all, few, engine.Threads())
	}
}
