package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
)

// untuned claims a GPU that never runs out of kernels to try.
type untuned struct {
	brokenGPU
	leases *atomic.Int32
}

func (w untuned) Tune(context.Context, time.Duration) (bool, error) {
	w.leases.Add(1)
	return true, nil
}

func TestTuningWaitsOutPacingAndKeepsToItsBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leases atomic.Int32
		start := func(ctx context.Context, spec Spec) (Worker, error) {
			w, err := InProcess(ctx, spec)
			return untuned{brokenGPU{w}, &leases}, err
		}
		device, host := schedule.NewDevice(1), quiet
		host.Scheduler = schedulerOn(device)
		device.Steer(governor.Decision{Duty: 0.9})
		s, err := supervise(t, start, Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: CPU}, host)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		time.Sleep(2 * tuningBudget)
		whileHot := leases.Load()
		device.Steer(governor.Decision{Duty: 1})
		time.Sleep(2 * tuningBudget)
		if whileHot != 0 || leases.Load() != int32(tuningBudget/renewTuningEvery) {
			t.Errorf("%d leases while hot, and %d in all", whileHot, leases.Load())
		}
	})
}

func TestAWorkerWithNothingToTuneSaysSo(t *testing.T) {
	w, err := Subprocess("worker")(t.Context(), Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: CPU})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	await(t, "the tuning to end", func() bool {
		more, err := w.Tune(t.Context(), time.Hour)
		return !more && err == nil
	})
}
