package coordinator

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// hold has a device report the orders that it goes by, and returns those that it is then told are withdrawn.
func (b *bench) hold(name string, held ...protocol.Held) string {
	b.statuses[name].Held = map[string][]protocol.Held{"m": held}
	b.report(name)
	var withdrawn []string
	for _, recall := range b.assigned[name].Recalls {
		if recall.Withdrawn > recall.Order {
			withdrawn = append(withdrawn, recall.Digest)
		}
	}
	return strings.Join(withdrawn, " ")
}

func (b *bench) heldOrder(name string) protocol.Held {
	a := b.assigned[name].Releases[0]
	return protocol.Held{Digest: a.Digest, Order: a.Order}
}

func TestARollbackRecallsTheReleaseAndRemovesNothing(t *testing.T) {
	b := newBench(t, "a", "offline")
	bundled := protocol.Held{Digest: "1", Order: b.counter.Next()}
	sameByBundle := protocol.Held{Digest: "2", Order: b.counter.Next()}
	id := b.push("2", true)
	b.obey("a")
	pushed := b.heldOrder("a")
	b.want("before", b.hold("a", pushed, bundled), "")
	b.want("it is done", fmt.Sprint(b.view(id).Done), "true")
	b.steer(id, rollout.Rollback) // only the device knows of a release before it
	b.restart()
	b.want("after", b.hold("a", pushed, bundled), "2")
	b.want("removed", fmt.Sprint(b.assigned["a"].Remove), "[]")
	b.want("a bundle from before the rollback", b.hold("offline", sameByBundle), "2")
	b.want("a bundle from after it", b.hold("offline", protocol.Held{Digest: "2", Order: b.counter.Next()}), "")
}

func TestARecallCoversTheEarlierTriesThatWereRolledBackWithIt(t *testing.T) {
	b := newBench(t, "a")
	b.push("1", true)
	b.round()
	b.start(api.RolloutRequest{Model: "m", Version: "2", Digest: "2", Plan: api.Plan{Where: "name=a"}})
	b.round()
	firstTry := b.heldOrder("a")
	id := b.push("2", true)
	b.round()
	secondTry := b.heldOrder("a")
	b.steer(id, rollout.Rollback)
	b.hold("a", secondTry)
	b.want("the range", fmt.Sprint(b.assigned["a"].Recalls[0].Orders), fmt.Sprint([]int64{firstTry.Order, secondTry.Order}))
}

func TestARollbackRecallsTheFirstBuildOfEdged(t *testing.T) {
	b := newBench(t, "a")
	b.statuses["a"].Agent = &protocol.AgentReport{Arch: "arm64"}
	id := b.start(api.RolloutRequest{Model: protocol.AgentRelease("arm64"), Version: "7", Digest: "7", AllAtOnce: true})
	b.report("a")
	b.statuses["a"].Agent = &protocol.AgentReport{Arch: "arm64", Digest: "7"}
	b.want("before", b.hold("a"), "")
	b.steer(id, rollout.Rollback)
	b.want("after", b.hold("a"), "7")
}

func TestPushingAgainOverrulesALaterOrder(t *testing.T) {
	b := newBench(t, "a")
	id := b.push("1", true)
	b.obey("a")
	lost := protocol.Held{Digest: "4", Order: time.Now().AddDate(1, 0, 0).UnixMilli()}
	b.statuses["a"].Models[0].Digest = lost.Digest
	b.statuses["a"].LastOrder = lost.Order
	b.hold("a", lost)
	b.want("why it waits", b.view(id).Targets[0].Reason, api.OvertakenReason)
	b.want("the rollout", fmt.Sprint(b.push("1", true)), fmt.Sprint(id))
	b.report("a")
	if got := b.heldOrder("a").Order; got <= lost.Order {
		t.Errorf("order %d does not pass %d", got, lost.Order)
	}
}

func TestAReleaseThatFailsEverywhereDoesNotHoldUpTheOneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b")
		b.start(inWaves("1", "1"))
		b.want("the canary", b.round(), "1-")
		b.push("bad", true)
		b.want("in the end", b.wait(5*time.Minute), "11")
	})
}

func TestAnEarlierRolloutDoesNotWaitForADeviceThatKeepsAnAbortedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b")
		b.start(inWaves("1", "1"))
		b.round()
		later := b.start(inWaves("2", "1"))
		b.want("the canary", b.round(), "2-")
		b.steer(later, rollout.Abort)
		b.want("in the end", b.wait(5*time.Minute), "21")
	})
}

func (b *bench) ticks(span time.Duration) {
	for range span / time.Second {
		time.Sleep(time.Second)
		b.tick()
	}
}

func TestTheControllersAbsenceHaltsNothing(t *testing.T) {
	for name, absence := range map[string]func(*bench){
		"frozen":                   func(*bench) { time.Sleep(7 * time.Hour) },
		"stopped":                  func(b *bench) { b.Devices.SaveAll(b.t.Context()); time.Sleep(7 * time.Hour); b.restart() },
		"without broker":           func(b *bench) { b.Devices.SetLinked(false); b.ticks(10 * time.Minute); b.Devices.SetLinked(true) },
		"booted without a network": func(b *bench) { b.Devices.SaveAll(b.t.Context()); b.restart(); b.ticks(10 * time.Minute) },
		"cut off":                  func(b *bench) { b.ticks(10 * time.Minute) },
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, "a", "b", "c")
			id := b.start(api.RolloutRequest{Model: "m", Version: "1", Digest: "1", AllAtOnce: true, Plan: api.Plan{Soak: "20m"}})
			b.wait(2 * time.Minute)
			absence(b)
			for range 10 { // one device finds its way back well before the rest
				b.report("a")
				b.ticks(reportEvery)
			}
			b.want(name, b.state(id), api.Open)
			for range 20 { // and theirs is real silence in the end
				b.report("a")
				b.ticks(reportEvery)
			}
			b.want(name+", then silent", b.state(id), api.Halted)
		})
	}
}

func TestAHaltOnRefusalsGoesOnWhenTheRefuserLeaves(t *testing.T) {
	for _, lastWord := range []string{protocol.Refused, protocol.Delayed} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, "a", "b")
			b.wait(time.Minute)
			id := b.push("1", false)
			for _, state := range []string{protocol.Refused, lastWord} {
				b.statuses["a"].Updates = []protocol.Update{{Model: "m", Version: "1", Rollout: id, State: state}}
				b.report("a")
			}
			b.want("at first", b.state(id), api.Halted)
			b.Devices.Left("a", "first")
			b.tick()
			b.want("the other device", b.obey("b"), "1")
			b.statuses["a"].Updates = nil
			b.want("in the end", b.round(), "11")
		})
	}
}

func TestASoakBegunUnderAClockThatWasAheadEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b")
		id := b.start(inWaves("1", "1"))
		b.round()
		stored, err := b.db.Load(t.Context())
		must(t, err)
		stored.Rollouts[0].SoakBegan = stored.Rollouts[0].SoakBegan.AddDate(1, 0, 0)
		must(t, b.db.Save(t.Context(), store.Records{Rollouts: stored.Rollouts}))
		b.restart()
		b.wait(5 * time.Minute)
		b.want("done", fmt.Sprint(b.view(id).Done), "true")
	})
}
