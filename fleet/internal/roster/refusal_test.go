package roster

import (
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/protocol"
)

func TestAProblemFromBeforeARolloutCountsOnlyIfItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a")
		status := protocol.Status{Session: "first", IntervalMs: 10_000, Problem: "no valid signature"}
		b.Heard("a", status)
		ro, err := b.rollout(b.push("1", true))
		must(t, err)
		b.Heard("a", status)
		if got := b.devices["a"].progress(ro); got.State == protocol.Refused {
			t.Errorf("blamed at once: %+v", got)
		}
		time.Sleep(problemGrace)
		b.Heard("a", status)
		if got := b.devices["a"].progress(ro); got.State != protocol.Refused {
			t.Errorf("never blamed: %+v", got)
		}
	})
}
