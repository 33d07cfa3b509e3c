package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/engine"
)

// pretendBoard makes workers that answer nothing, and take only the time that the test says.
type pretendBoard struct {
	gpuSlower, gpuAbsent, timed atomic.Bool
	timing                      time.Duration
	starts, open                atomic.Int32
	loseRun                     atomic.Bool // the next on the GPU
}

type pretendWorker struct {
	Worker
	board  *pretendBoard
	ran    Placement
	closed sync.Once
}

func (b *pretendBoard) start(ctx context.Context, spec Spec) (Worker, error) {
	b.starts.Add(1)
	ran := Placement{Backend: CPU}
	switch {
	case spec.Backend == CPU:
	case b.gpuAbsent.Load() && spec.NeedsGPU:
		return nil, errNoGPU
	case b.gpuAbsent.Load():
		ran.NoGPU = true
		ran.Choice = "there is no Vulkan device"
	case !spec.NeedsGPU:
		if err := b.time(ctx, spec); err != nil {
			return nil, err
		}
		ran.Timed = true
		ran.Choice = "timed"
		if spec.PreferGPU || !b.gpuSlower.Load() {
			ran.Backend = Vulkan
		}
	}
	b.open.Add(1)
	return &pretendWorker{board: b, ran: ran}, nil
}

func (b *pretendBoard) time(ctx context.Context, spec Spec) error {
	if b.timed.Load() {
		return nil
	}
	timing := spec.Timing()
	timing.Begins()
	timing.Alone(func() {})
	select {
	case <-time.After(b.timing):
		b.timed.Store(true)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *pretendWorker) Variants() []Variant {
	return []Variant{{Entries: []Entry{{Placement: w.ran}}}}
}

func (w *pretendWorker) Run(context.Context, Call) (Result, error) {
	if w.ran.Backend == Vulkan && w.board.loseRun.Swap(false) {
		return Result{}, errLost
	}
	return Result{Placement: w.ran}, nil
}

func (*pretendWorker) Tune(context.Context, time.Duration) (bool, error) { return false, nil }
func (*pretendWorker) PID() int                                          { return 0 }
func (*pretendWorker) Exited() <-chan error                              { return nil }
func (w *pretendWorker) Close()                                          { w.closed.Do(func() { w.board.open.Add(-1) }) }

func (b *pretendBoard) supervise(t *testing.T, host Host) *Supervisor {
	t.Helper()
	t.Setenv("VK_DRIVER_FILES", "")
	t.Setenv("VK_ICD_FILENAMES", "")
	s, err := supervise(t, b.start, Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: Auto}, host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if open := b.open.Load(); open != 0 {
			t.Errorf("%d workers are left", open)
		}
	})
	return s
}

// expectAfter lets time pass, and then checks where a request runs and what the status says of that.
func expectAfter(t *testing.T, s *Supervisor, wait time.Duration, backend, choice string) Result {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	result, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, false)
	if err != nil || result.Backend != backend || s.best().Choice != choice {
		t.Errorf("got %v on %s, with the state %+v; want %s: %s", err, result.Backend, s.State(), backend, choice)
	}
	return result
}

func TestAnUntimedReleaseServesAtOnceAndEndsOnTheFaster(t *testing.T) {
	for _, faster := range []string{Vulkan, CPU} {
		synctest.Test(t, func(t *testing.T) {
			board, began := &pretendBoard{timing: time.Minute}, time.Now()
			board.gpuSlower.Store(faster == CPU)
			s := board.supervise(t, quiet)
			expectAfter(t, s, 0, CPU, whileLoading)
			if time.Since(began) > 0 || !s.State().Interim || s.State().HasChoice {
				t.Errorf("after %s the state is %+v", time.Since(began), s.State())
			}
			result := expectAfter(t, s, time.Minute, faster, "timed")
			if state := s.State(); state.Interim || !state.HasChoice || state.Restarts != 0 || (result.Moves == 0) != (faster == CPU) || board.open.Load() != 1 {
				t.Errorf("after %d moves the state is %+v, with %d workers", result.Moves, state, board.open.Load())
			}
		})
	}
}

func TestWhenAReleaseWaitsForItsTiming(t *testing.T) {
	noRoom := func(workers int) bool { return workers < 2 }
	for name, c := range map[string]struct {
		preceded       bool
		hasRoom        func(int) bool
		timing, waited time.Duration
		backend        string
	}{
		"an update":                 {true, nil, 20 * time.Second, 20 * time.Second, Vulkan},
		"an update that takes long": {true, nil, time.Minute, precededPatience, CPU},
		"no room for two workers":   {false, noRoom, 20 * time.Second, 20 * time.Second, Vulkan},
	} {
		synctest.Test(t, func(t *testing.T) {
			host, began := quiet, time.Now()
			host.Preceded = c.preceded
			host.HasRoom = c.hasRoom
			s := (&pretendBoard{timing: c.timing}).supervise(t, host)
			if time.Since(began) != c.waited || s.best().Backend != c.backend {
				t.Errorf("%s: it serves after %s, on %s", name, time.Since(began), s.best().Backend)
			}
		})
	}
}

func TestOneReleaseIsTimedAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quiet
		host.Timing = make(chan struct{}, 1)
		first := (&pretendBoard{timing: time.Minute}).supervise(t, host)
		synctest.Wait()
		second := (&pretendBoard{timing: time.Minute}).supervise(t, host)
		expectAfter(t, first, time.Minute, Vulkan, "timed")
		expectAfter(t, second, 0, CPU, whileLoading)
		expectAfter(t, second, time.Minute, Vulkan, "timed")
	})
}

func TestAGPUThatFailsItsSelfTestNeverTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quiet
		host.SelfTest = func(_ context.Context, _ Spec, w Worker) error {
			if ran := w.Variants()[0].Placement(); ran.Backend == Vulkan {
				return WrongAnswer{ran, errors.New("a wrong answer")}
			}
			return nil
		}
		s := (&pretendBoard{timing: time.Second}).supervise(t, host)
		result := expectAfter(t, s, time.Hour, CPU, "")
		if state := s.State(); result.Moves != 0 || state.Wrong == "" || !strings.Contains(state.Problem, "a wrong answer") || state.Interim || state.HasChoice {
			t.Errorf("got %+v", state)
		}
	})
}

func TestLossesOnTheGPUCountThoughAnswersComeBetween(t *testing.T) {
	for between, wants := range map[time.Duration][]string{
		2 * time.Minute: {Vulkan, Vulkan, CPU, CPU},
		gpuProvenAfter:  {Vulkan, Vulkan, Vulkan, Vulkan},
	} {
		synctest.Test(t, func(t *testing.T) {
			board := &pretendBoard{}
			s := board.supervise(t, quiet)
			var got []string
			for range wants {
				expectAfter(t, s, between, Vulkan, "timed")
				board.loseRun.Store(true)
				result, _ := s.ask(t.Context(), 0, nil, false)
				got = append(got, result.Backend)
			}
			if !slices.Equal(got, wants) {
				t.Errorf("with %s between losses, their requests ran on %q", between, got)
			}
		})
	}
}

func TestAPreferenceMovesAReleaseAndBack(t *testing.T) {
	for faster, other := range map[string]string{Vulkan: CPU, CPU: Vulkan} {
		synctest.Test(t, func(t *testing.T) {
			var hasRoom atomic.Bool
			board, host := &pretendBoard{}, quiet
			host.HasRoom = func(int) bool { return hasRoom.Load() }
			board.gpuSlower.Store(faster == CPU)
			s := board.supervise(t, host)
			s.Prefer(other, "it is cheaper")
			expectAfter(t, s, time.Hour, faster, "timed")
			hasRoom.Store(true)
			expectAfter(t, s, time.Minute, other, "it is cheaper; timed")
			if !s.State().HasChoice || s.Moving() {
				t.Errorf("got %+v", s.State())
			}
			s.Prefer("", "")
			expectAfter(t, s, time.Minute, faster, "timed")
			s.Prefer(faster, "it is cheaper too")
			expectAfter(t, s, time.Hour, faster, "it is cheaper too; timed")
			if board.starts.Load() != 3 || s.State().Restarts != 0 {
				t.Errorf("%d workers were started, and the state is %+v", board.starts.Load(), s.State())
			}
		})
	}
}

func TestAMissingGPUIsAskedForOnlyOnSomeSignOfOne(t *testing.T) {
	for _, hasRoom := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			const absent = "there is no Vulkan device; edged will try a GPU that appears"
			var missing atomic.Bool
			board, host := &pretendBoard{}, quiet
			board.gpuAbsent.Store(true)
			host.Root = t.TempDir()
			host.HasRoom = func(int) bool { return hasRoom }
			host.GPUMissing = func(cause error) { missing.Store(cause != nil) }
			testmodel.Write(t, host.Root+"/usr/share/vulkan/icd.d/broadcom_icd.json", "")
			s := board.supervise(t, host)
			expect := func(starts int32, isMissing bool) {
				t.Helper()
				if board.starts.Load() != starts || missing.Load() != isMissing {
					t.Errorf("%d workers were started, and the GPU is reported missing: %t", board.starts.Load(), missing.Load())
				}
			}
			expectAfter(t, s, 20*time.Minute, CPU, absent)
			expect(1, false)

			testmodel.Write(t, host.Root+"/dev/nvmap", "")
			expectAfter(t, s, 20*time.Minute, CPU, absent)
			expect(1+mostProbes, true)

			board.gpuAbsent.Store(false)
			testmodel.Write(t, host.Root+"/dev/nvgpu/igpu0/ctrl", "")
			expectAfter(t, s, 5*time.Second, Vulkan, "timed")
			expect(3+mostProbes, false)
		})
	}
}

func TestAReleaseKeepsItsPlaceInTimingUntilItIsReadyToServe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quiet
		host.Timing = make(chan struct{}, 1)
		heldDuringSelfTest := false
		host.SelfTest = func(_ context.Context, _ Spec, w Worker) error {
			if onGPU(w.Variants()) {
				heldDuringSelfTest = len(host.Timing) == 1
			}
			return nil
		}
		s := (&pretendBoard{timing: time.Second}).supervise(t, host)
		expectAfter(t, s, time.Minute, Vulkan, "timed")
		if !heldDuringSelfTest || len(host.Timing) != 0 {
			t.Errorf("it had the place during its self-test: %t; and afterwards: %t", heldDuringSelfTest, len(host.Timing) != 0)
		}
	})
}
