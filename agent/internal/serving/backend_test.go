package serving

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/worker"
	"edged/task/chat"
)

// timedWorker computes on the CPU, and claims to be where auto would have put it after finding the GPU the faster.
type timedWorker struct {
	worker.Worker
	placement worker.Placement
}

func (w timedWorker) Variants() []worker.Variant {
	variants := w.Worker.Variants()
	for _, v := range variants {
		v.Entries[0].Placement = w.placement
	}
	return variants
}

func (w timedWorker) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	result, err := w.Worker.Run(ctx, call)
	result.Placement = w.placement
	return result, err
}

func startTimed(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
	if spec.Backend == worker.CPU {
		return worker.InProcess(ctx, spec)
	}
	spec.Backend = worker.CPU
	w, err := worker.InProcess(ctx, spec)
	return timedWorker{w, worker.Placement{Backend: worker.Vulkan, Timed: true, Choice: "it is faster"}}, err
}

func underAuto(t *testing.T) *fixture {
	f := &fixture{t: t, Registry: NewRegistry(startTimed, worker.Auto, slog.New(slog.DiscardHandler), func() {})}
	f.MarkStarted()
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) move(backend string) {
	f.t.Helper()
	if !f.PreferBackend("m", backend, "it saves energy") {
		f.t.Fatalf("it may not move to %q", backend)
	}
	for _, moving := f.BackendChoice("m"); moving; _, moving = f.BackendChoice("m") {
		time.Sleep(time.Millisecond)
	}
}

func TestAChatGoesOnUnchangedThroughAnyNumberOfMoves(t *testing.T) {
	f := underAuto(t)
	f.serveStories("chat.context = 32")
	answer := func(moves map[int]string) (text string, backends []string) {
		lease, tokens := f.lease(), 0
		defer lease.Done()
		_, _, err := lease.Generate(t.Context(), chat.Request{Prompt: "Once upon a time", MaxTokens: 20}, func(o Origin, d chat.Delta) error {
			text += d.Text
			backends = append(backends, o.Backend)
			tokens++
			if backend, due := moves[tokens]; due {
				f.move(backend)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return text, slices.Compact(backends)
	}
	want, _ := answer(nil)
	got, backends := answer(map[int]string{2: worker.CPU, 4: "", 6: worker.CPU, 8: "", 10: worker.CPU, 12: ""})
	if got != want || len(backends) != 7 || f.Models()[0].WorkerRestarts != 0 {
		t.Errorf("got %q on %q, want %q", got, backends, want)
	}
}

func TestOnlyAProvenReleaseUnderAutoHasAChoiceOfBackEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		named := newFixture(t)
		named.serve("version = '1'", doubles)
		var onTrial atomic.Bool
		f := underAuto(t)
		f.OnTrial = func(string) bool { return onTrial.Load() }
		f.serve("version = '1'", doubles)
		onTrial.Store(true)
		if named.PreferBackend("m", worker.Vulkan, "") || f.PreferBackend("m", worker.CPU, "") || f.PreferBackend("other", worker.CPU, "") {
			t.Error("a preference was heeded")
		}
		onTrial.Store(false)
		f.move(worker.CPU)
		if rung := f.Models()[0].Ladder[0]; rung.Backend != worker.CPU || rung.BackendReason != "it saves energy; it is faster" {
			t.Errorf("got %+v", rung)
		}
	})
}

func TestTimedRunsHoldUpRequestsButOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := underAuto(t)
		f.serve("version = '1'", doubles)
		for _, runs := range []time.Duration{time.Second, time.Minute} {
			began := time.Now()
			time.AfterFunc(runs, f.quiet(t.Context(), nil, true))
			f.expect(f.lease(), three, "1a", 6)
			if waited := time.Since(began); waited != min(runs, longestQuiet) {
				t.Errorf("a request waited %s for runs of %s", waited, runs)
			}
		}
	})
}
