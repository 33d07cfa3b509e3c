package update

import (
	"context"
	"testing"

	"edged/internal/protocol"
)

// stalledBoard never finishes loading one version.
type stalledBoard struct {
	*board
	version string
}

func (b stalledBoard) Activate(ctx context.Context, r Release, commit func() error) error {
	if r.Version == b.version {
		<-ctx.Done()
		return ctx.Err()
	}
	return b.board.Activate(ctx, r, commit)
}

// It runs in real time, since a bubble's clock stands still while the overseer waits for the stalled switch's lock.
func TestAStopDuringActivationIsNoVerdictOnTheRelease(t *testing.T) {
	for _, stored := range []bool{false, true} {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.with(func() { b.settings.Trial = 0 })
		wanted := o.push("1", "one")
		if stored {
			b.install(o, wanted)
		}
		b.install(o, o.push("2", "two"))
		b.stop()

		stalled := run(t, Config{StateDir: b.dir, Host: stalledBoard{b, "1"}})
		wanted.Rollout = o.sequence + 1
		stalled.order(o, wanted)
		stalled.await("1", protocol.Activating, "")
		stalled.stop()
		if u := stalled.Updates()[0]; u.State != protocol.Delayed || u.Reason != "edged is stopping" {
			t.Errorf("with the release stored %v, the update is %+v", stored, u)
		}

		b.boot(t)
		b.install(o, wanted)
	}
}
