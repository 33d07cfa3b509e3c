package coordinator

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
		b.Dispatcher.Heard("a", status)
		id := b.push("1", true)
		b.Dispatcher.Heard("a", status)
		if got := b.view(id).Targets[0]; got.State == protocol.Refused {
			t.Errorf("blamed at once: %+v", got)
		}
		time.Sleep(10 * time.Second)
		b.Dispatcher.Heard("a", status)
		if got := b.view(id).Targets[0]; got.State != protocol.Refused {
			t.Errorf("never blamed: %+v", got)
		}
	})
}
