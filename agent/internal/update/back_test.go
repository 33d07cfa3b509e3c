package update

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/durable"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/ota"
	"edged/release/selftest"
)

// numbered is push, with the number that a controller gives the order.
func (o *operator) numbered(version string) ota.Assigned {
	a := o.push(version, "the model "+version)
	a.Order = o.repo.Next()
	return a
}

// withdrawal is what a controller sends once it has halted or rolled back an order, with what it assigns instead.
func (o *operator) withdrawal(withdrawn ota.Assigned, instead ...ota.Assigned) ota.Assignment {
	held := protocol.Held{Digest: protocol.ShortDigest(withdrawn.Digest), Order: withdrawn.Order}
	return ota.Assignment{Releases: instead, Recalls: []protocol.Recall{{Model: "m", Held: held, Withdrawn: o.repo.Next(), Orders: [2]int64{held.Order, held.Order}}}}
}

func (b *board) take(o *operator, assignment ota.Assignment) {
	b.t.Helper()
	must(b.t, b.deliver(o, assignment))
	synctest.Wait()
}

func (b *board) installAndPass(o *operator, a ota.Assigned) {
	b.t.Helper()
	b.install(o, a)
	time.Sleep(2 * trialTime)
}

func (b *board) importBundle(bundle []byte) error {
	_, err := b.Import(b.ctx, "me", bytes.NewReader(bundle))
	synctest.Wait()
	return err
}

func (b *board) rot(r ota.Release) {
	must(b.t, os.WriteFile(filepath.Join(b.store.Dir(r), "a.onnx"), []byte("the modem "+r.Version), 0o644))
}

func TestARollbackReturnsToABundleThatNoRolloutKnows(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		first := o.numbered("1")
		b.installAndPass(o, first)
		must(t, b.importBundle(o.bundle(o.numbered("2"))))
		b.take(o, ota.Assignment{Releases: []ota.Assigned{first}}) // as on every connection
		b.want("2", "1 2")

		third := o.numbered("3")
		b.installAndPass(o, third)
		b.take(o, o.withdrawal(third, first))
		b.crash()
		b.take(o, ota.Assignment{Releases: []ota.Assigned{first}})
		b.want("2", "1 2 3 2 2")
	})
}

func TestTheLastReleaseStaysUntilItIsRetired(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		only := o.numbered("1")
		b.install(o, only)
		b.take(o, o.withdrawal(only))
		b.crash()
		b.want("1", "1 1")
		if got := b.config.Problems.Text(problem.Withdrawn, "m"); !strings.Contains(got, "no other release") {
			t.Errorf("the problem is %s", got)
		}
		b.take(o, ota.Assignment{Remove: []string{"m"}, RemoveOrders: map[string]int64{"m": o.repo.Next()}})
		b.want("", "1 1")
		if left := b.config.Problems.All(); len(left) > 0 {
			t.Errorf("a retired model leaves %v", left)
		}
	})
}

func TestARolledBackReleaseNeverServesAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		first, second := o.numbered("1"), o.numbered("2")
		bundle := o.bundle(second)
		b.installAndPass(o, first)
		b.installAndPass(o, second)
		b.take(o, o.withdrawal(second, first))
		b.with(func() { b.health["1"] = Health{Crashes: maxCrashes} }) // it has passed its trial once
		time.Sleep(trialTime)
		if err := b.importBundle(bundle); err == nil || !strings.Contains(err.Error(), "replay") {
			t.Errorf("an earlier bundle of it gave %v", err)
		}
		b.order(o, second) // as a restored controller would
		b.await("2", protocol.Failed, "the controller has forgotten")
		b.want("1", "1 2 1")

		b.stop()
		b.rot(first.Release)
		b.boot(t)
		b.want("", "1 2 1")
	})
}

func TestAWithdrawnRetirementBringsABundlesReleaseBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		must(t, b.importBundle(o.bundle(o.numbered("1"))))
		number := o.repo.Next()
		retirement := ota.Assignment{Remove: []string{"m"}, RemoveOrders: map[string]int64{"m": number}}
		b.take(o, retirement)
		b.want("", "1")
		b.take(o, o.withdrawal(ota.Assigned{Order: number}))
		b.want("1", "1 1")

		retirement.RemoveOrders["m"] = o.repo.Next()
		b.take(o, retirement)
		must(t, b.importBundle(o.bundle(o.numbered("2"))))
		b.take(o, retirement) // it is older than the bundle
		b.want("2", "1 1 2")
	})
}

func TestAFailedTrialLeavesThePreviousReleaseInPlace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.installAndPass(o, o.numbered("1"))
		second := o.numbered("2")
		b.installAndPass(o, second)
		b.with(func() { b.health["3"] = Health{Crashes: maxCrashes} })
		b.order(o, o.numbered("3"))
		b.await("3", protocol.Failed, "rolled back to 2")
		b.stop()
		b.rot(second.Release)
		b.boot(t)
		b.want("1", "1 2 3 2 1")
	})
}

func TestAFailedReleaseThatStillServesIsJudgedAfreshWhenPushedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.with(func() { b.health["1"] = Health{Crashes: maxCrashes} })
		b.order(o, o.numbered("1"))
		b.await("1", protocol.Failed, "it still serves")
		b.install(o, o.numbered("1"))
		time.Sleep(trialTime / 2)
		b.await("1", protocol.Serving, "")
		b.with(func() { b.health["1"] = Health{Crashes: 2 * maxCrashes} })
		b.await("1", protocol.Failed, "crashed or hung 3 times")
		b.want("1", "1")
	})
}

func TestDamageIsRepairedWheneverItIsFound(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		first, second := o.numbered("1"), o.numbered("2")
		b.installAndPass(o, first)
		b.install(o, second)

		// During a trial, it is not held against the release.
		b.rot(second.Release)
		b.with(func() {
			b.health["2"] = Health{Crashes: maxCrashes}
			b.onLoad = func() { clear(b.health) }
		})
		time.Sleep(2 * trialTime)
		b.await("2", protocol.Serving, "")
		b.want("2", "1 2 1 2")

		// After it, a worker that cannot start shows it.
		b.rot(second.Release)
		b.with(func() { b.health["2"] = Health{Down: "its files have changed"} })
		time.Sleep(time.Minute)
		b.want("2", "1 2 1 2 1 2")

		// Nothing shows it in the previous release.
		b.rot(first.Release)
		time.Sleep(scrubEvery + time.Hour)
		must(t, b.store.Verify(first.Release))
	})
}

func TestAReleaseThatNowFailsItsSelfTestGivesWay(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.installAndPass(o, o.numbered("1"))
		second := o.numbered("2")
		b.install(o, second) // not even its trial holds that against it
		b.with(func() { b.refuse["2"] = selftest.ErrWrong })
		b.crash()
		b.want("1", "1 2 2 1")
		b.order(o, second)
		b.await("2", protocol.Refused, selftest.ErrWrong.Error())

		b.with(func() { b.refuse["1"] = selftest.ErrWrong })
		b.crash()
		b.want("", "1 2 2 1 2 1")
		b.with(func() { clear(b.refuse) })
		b.order(o, second)
		b.await("2", protocol.Serving, "")
	})
}

// clogged is a full disk as a file system has it: only what needs new blocks fails.
type clogged struct{ fullDisk }

func (c *clogged) Before(operation, path string) error {
	if operation != "create" && operation != "mkdir" {
		return nil
	}
	return c.fullDisk.Before(operation, path)
}

func TestGoingBackAndRetiringOnAFullDiskOutlastARestart(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		first, second := o.numbered("1"), o.numbered("2")
		b.installAndPass(o, first)
		b.installAndPass(o, second)
		restart := func() {
			b.stop()
			b.boot(t)
		}
		defer durable.Observe(b.dir, &clogged{})()
		b.take(o, o.withdrawal(second, first))
		restart()
		b.want("1", "1 2 1 1")
		b.take(o, ota.Assignment{Remove: []string{"m"}, RemoveOrders: map[string]int64{"m": o.repo.Next()}})
		restart()
		b.want("", "1 2 1 1")
		if b.stored() != 0 {
			t.Errorf("%d releases are stored", b.stored())
		}
	})
}
