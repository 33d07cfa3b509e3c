package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/engine"
)

var (
	// pairs gives n by n values for n. cubic multiplies those by themselves twice, which takes long.
	pairNodes = []testmodel.Node{{Op: "Transpose", Output: "t", Inputs: []string{"x"}}, {Op: "MatMul", Output: "y", Inputs: []string{"x", "t"}}}
	pairs     = testmodel.Graph([]int{-1, 1}, pairNodes...)
	cubic     = testmodel.Graph([]int{-1, 1}, pairNodes[0], pairNodes[1],
		testmodel.Node{Op: "MatMul", Output: "z", Inputs: []string{"y", "y"}}, testmodel.Node{Op: "MatMul", Output: "w", Inputs: []string{"z", "z"}})
)

func column(n int) []engine.Tensor {
	return []engine.Tensor{{Type: engine.Float32, Shape: []int{n, 1}, Data: make([]byte, 4*n)}}
}

// witness is a Supervisor, with a count of the crashes that it held against its release.
type witness struct {
	*Supervisor
	crashes atomic.Int32
}

func watch(t *testing.T, start Starter, model string, usualSize int) *witness {
	t.Helper()
	w, host := &witness{}, quiet
	host.UsualSize = usualSize
	host.Crashed = func() { w.crashes.Add(1) }
	var err error
	w.Supervisor, err = supervise(t, start, Spec{Variants: ladderOf(modelFile(t, model)), Backend: CPU}, host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func (w *witness) mustAnswer(t *testing.T, n int) {
	t.Helper()
	result, err := w.ask(t.Context(), 0, column(n), false)
	if err != nil || len(result.Outputs[1].Data) != 4*n*n {
		t.Fatalf("%d values: got %v", n, err)
	}
}

func (w *witness) expectUnharmed(t *testing.T) {
	t.Helper()
	w.mustAnswer(t, 2)
	if w.State().Restarts != 0 || w.crashes.Load() != 0 {
		t.Errorf("%d restarts and %d crashes", w.State().Restarts, w.crashes.Load())
	}
}

func memoryOf(t *testing.T, pid int, kind string) (bytes uint64) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), kind+":")
	_, err := fmt.Sscan(rest, &bytes)
	if err != nil {
		t.Fatal(err)
	}
	return bytes << 10
}

// allow leaves the worker that many more MiB under one of its limits.
func (w *witness) allow(t *testing.T, resource int, mib uint64) {
	t.Helper()
	pid := w.State().PID
	used := memoryOf(t, pid, map[int]string{unix.RLIMIT_DATA: "VmData", unix.RLIMIT_AS: "VmSize"}[resource])
	err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: used + mib<<20, Max: unix.RLIM_INFINITY}, nil)
	if err != nil {
		t.Fatal(err)
	}
}

func TestARequestTooLargeForTheDeviceIsTheCallersMistake(t *testing.T) {
	for _, resource := range []int{unix.RLIMIT_DATA, unix.RLIMIT_AS} {
		w := watch(t, Subprocess("worker"), pairs, 0)
		w.allow(t, resource, 400)
		for n, want := range map[int]string{16000: "it needs at least 97", 7008: "the outputs need 188 MiB"} {
			_, err := w.ask(t.Context(), 0, column(n), false)
			if !errors.Is(err, engine.ErrInput) || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
				t.Errorf("%d values: got %v, want %q", n, err, want)
			}
		}
		w.expectUnharmed(t)
	}
}

func TestNoRoomForWhatThePreviousReleaseAnsweredIsTheReleasesFault(t *testing.T) {
	w := watch(t, Subprocess("worker"), pairs, 16000)
	w.allow(t, unix.RLIMIT_DATA, 400)
	_, err := w.ask(t.Context(), 0, column(16000), false)
	if !errors.Is(err, ErrUnavailable) || errors.Is(err, engine.ErrInput) || errors.Is(err, ErrExcused) {
		t.Errorf("got %v", err)
	}
	w.expectUnharmed(t)
}

func TestNoRoomForASizeThatFittedBeforeIsNobodysFault(t *testing.T) {
	w := watch(t, Subprocess("worker"), pairs, 0)
	w.mustAnswer(t, 3000)
	w.allow(t, unix.RLIMIT_DATA, 32)
	_, err := w.ask(t.Context(), 0, column(2990), false)
	if !errors.Is(err, ErrUnavailable) || !errors.Is(err, ErrExcused) || errors.Is(err, engine.ErrInput) {
		t.Errorf("got %v", err)
	}
}

func TestALargeAnswersMemoryIsGivenBack(t *testing.T) {
	const large = 60 << 20
	for name, calm := range map[string]func(*witness){
		"after small requests": func(w *witness) {
			for range 20 {
				w.mustAnswer(t, 2)
			}
		},
		"when idle": func(w *witness) {
			_ = w.inTurn(t.Context(), schedule.Job{}, func(ctx context.Context) {
				if err := w.worker.(*process).trim(ctx, time.Nanosecond); err != nil {
					t.Error(err)
				}
			})
		},
	} {
		w := watch(t, Subprocess("worker"), pairs, 0)
		var holder Holder
		_, err := w.ask(WithHolder(t.Context(), &holder), 0, column(4000), false)
		pid := w.State().PID
		if err != nil || len(holder.mappings) != 1 || memoryOf(t, pid, "RssAnon") < large || memoryOf(t, pid, "RssShmem") < large {
			t.Fatalf("%s: got %v, and %d mappings", name, err, len(holder.mappings))
		}
		holder.Free()
		calm(w)
		if own, shared := memoryOf(t, pid, "RssAnon"), memoryOf(t, pid, "RssShmem"); own > large/2 || shared > 1<<20 {
			t.Errorf("%s, the worker has %d MiB and shares %d", name, own>>20, shared>>20)
		}
		w.mustAnswer(t, 2000)
		w.expectUnharmed(t)
	}
}

func TestALongRunStopsWhenItsCallerHangsUp(t *testing.T) {
	w := watch(t, Subprocess("worker"), cubic, 0)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	outcome := make(chan error)
	go func() {
		_, err := w.ask(ctx, 0, column(6000), false)
		outcome <- err
	}()
	await(t, "the run to begin", func() bool { return w.Scheduler.Running() > 0 })
	hangUp()
	if err := <-outcome; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	w.expectUnharmed(t)
}

func TestAnOverdueRunIsAskedToStopOnlyIfItIsLarge(t *testing.T) {
	memory, err := newShared()
	if err != nil {
		t.Fatal(err)
	}
	defer memory.close()
	p := &process{memory: memory, running: &running{id: 1, caller: t.Context(), ordinary: 10, size: 10, lastSize: 10}}
	if err := p.heed(reply{}, 11*time.Second, 10*time.Second); !errors.Is(err, errLost) {
		t.Errorf("an ordinary run: got %v", err)
	}
	if err := p.heed(reply{Size: 5000}, 11*time.Second, 10*time.Second); err != nil || memory.askedToStop(1) {
		t.Errorf("the same shapes with values that ask for more get no longer: %v", err)
	}
	if err := p.heed(reply{}, newShapeDeadline+time.Second, 10*time.Second); err != nil || !memory.askedToStop(1) || memory.askedToStop(2) {
		t.Errorf("a large run was not asked to stop: %v", err)
	}
	if err := p.running.whyStopped(engine.ErrInterrupted, time.Hour); !tooLarge(err) {
		t.Errorf("once it stops: got %v", err)
	}
	if err := p.heed(reply{}, time.Hour, 10*time.Second); !errors.Is(err, errLost) {
		t.Errorf("one that does not stop: got %v", err)
	}
}

// scripted does something before each run, and fails if that does.
type scripted struct {
	Worker
	before func(size int) error
}

func (w scripted) Run(ctx context.Context, call Call) (Result, error) {
	err := w.before(elementsIn(call.Inputs))
	if err != nil {
		return Result{}, err
	}
	return w.Worker.Run(ctx, call)
}

func script(before func(size int) error) Starter {
	return func(ctx context.Context, spec Spec) (Worker, error) {
		w, err := InProcess(ctx, spec)
		return scripted{w, before}, err
	}
}

func failsOver(limit int, cause error) Starter {
	return script(func(size int) error {
		if size > limit {
			return cause
		}
		return nil
	})
}

func TestAnUntriedSizeThatCostsAWorkerIsNoCrash(t *testing.T) {
	hung := fmt.Errorf("%w (%w)", errLost, errNoResult)
	for cause, restarts := range map[error]int{errLost: 2, errStopped: 2, hung: 1, errTooLong: 0} {
		w := watch(t, failsOver(10, cause), pairs, 0)
		for range 5 {
			if _, err := w.ask(t.Context(), 0, column(11), false); !errors.Is(err, engine.ErrInput) {
				t.Errorf("%v: got %v", cause, err)
			}
			w.mustAnswer(t, 10)
		}
		if w.crashes.Load() != 0 || w.State().Restarts != 5*restarts {
			t.Errorf("%v: %d crashes and %d restarts", cause, w.crashes.Load(), w.State().Restarts)
		}
	}
}

func TestAReleaseThatReallyCrashesIsStillCaught(t *testing.T) {
	for name, c := range map[string]struct{ size, usual, requests int }{
		"on an ordinary size":            {1, 0, 1},
		"on what the last one answered":  {50, 50, 1},
		"on every request that it meets": {50, 0, maxExcusedRequests + 1},
	} {
		w := watch(t, failsOver(0, errLost), pairs, c.usual)
		var err error
		for range c.requests {
			_, err = w.ask(t.Context(), 0, column(c.size), false)
		}
		if !errors.Is(err, ErrUnavailable) || w.crashes.Load() != maxCrashes {
			t.Errorf("%s: got %v, and %d crashes", name, err, w.crashes.Load())
		}
	}
}

func TestRottenFilesAreNoCrash(t *testing.T) {
	t.Parallel()
	w := watch(t, Subprocess("worker"), pairs, 0)
	testmodel.Write(t, w.spec.Variants[0].File(), cubic)
	signal(t, w.State().PID, syscall.SIGKILL)
	await(t, "the damage to show", func() bool { return strings.Contains(w.State().Problem, "changed on disk") })
	_, err := w.ask(t.Context(), 0, column(1), false)
	if !errors.Is(err, ErrExcused) || w.crashes.Load() != 0 || w.State().Ready {
		t.Errorf("got %v, and %d crashes", err, w.crashes.Load())
	}
}

func TestOtherModelsWorkIsNoPartOfARunsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, script(func(int) error {
			time.Sleep(3 * time.Second)
			return nil
		}), pairs, 0)
		for _, others := range []int{0, 2} {
			for range others {
				go func() { _ = w.Scheduler.Aside(t.Context(), schedule.Job{}, func() { time.Sleep(3 * time.Second) }) }()
			}
			result, err := w.ask(t.Context(), 0, column(1), false)
			if err != nil || result.Took != 3*time.Second || result.Own != result.Took/time.Duration(1+others) {
				t.Errorf("beside %d: took %s, of which %s its own, %v", others, result.Took, result.Own, err)
			}
		}
	})
}
