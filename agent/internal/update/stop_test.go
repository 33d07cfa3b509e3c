package update

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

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

func TestAStopDuringActivationIsNoVerdictOnTheRelease(t *testing.T) {
	for _, stored := range []bool{false, true} {
		inBubble(t, func(t *testing.T) {
			o := newOperator(t)
			b := newBoard(t, o.enrol())
			wanted := o.push("1", "one")
			if stored {
				b.install(o, wanted)
				time.Sleep(2 * trialTime)
			}
			b.install(o, o.push("2", "two"))
			time.Sleep(2 * trialTime)
			b.stop()

			stalled := run(t, Config{StateDir: b.dir, Host: stalledBoard{b, "1"}})
			wanted.Rollout = o.sequence + 1
			stalled.order(o, wanted)
			stalled.await("1", protocol.Activating, "")
			synctest.Wait()
			stalled.stop()
			if u := stalled.Updates()[0]; u.State != protocol.Delayed || u.Reason != "edged is stopping" {
				t.Errorf("with the release stored %v, the update is %+v", stored, u)
			}

			b.boot(t)
			b.install(o, wanted)
		})
	}
}
