package serving

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/telemetry/meter"
)

func TestAStandInsSlowAnswersAreNoEvidence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{underAuto(t)}
		b.Meter = &meter.Meter{}
		b.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
			w, err := startTimed(ctx, spec)
			if spec.Backend == worker.CPU {
				return slow{w, 300 * time.Millisecond}, err
			}
			spec.Timing().Begins()
			time.Sleep(time.Minute)
			return slow{w, 20 * time.Millisecond}, err
		}
		b.serve("version = '1'\nlatency_budget = '100ms'", testmodel.Binary("Add", -1))
		b.burst(5, 1)
		if backend := b.Models()[0].Backend; backend != worker.CPU {
			t.Fatalf("the first answers came from %s", backend)
		}
		time.Sleep(2 * time.Minute)
		b.burst(5, 1)
		b.expect(0, 10, 20*time.Millisecond)
	})
}
