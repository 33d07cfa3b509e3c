package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/selector"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/ota"
)

var errDatabase = errors.New("the database fails")

// faultyDatabase lets a test decide what becomes of each write.
type faultyDatabase struct {
	*store.DB
	around func(write func() error) error
}

func (db *faultyDatabase) Save(ctx context.Context, changes store.Records) error {
	return db.around(func() error { return db.DB.Save(ctx, changes) })
}

func (db *faultyDatabase) SetLabels(ctx context.Context, labels map[string]map[string]string) error {
	return db.around(func() error { return db.DB.SetLabels(ctx, labels) })
}

func working(write func() error) error { return write() }

func refusing(func() error) error { return errDatabase }

func losingTheAnswer(write func() error) error { return errors.Join(write(), errDatabase) }

// newFaultyBench has the devices a, b and c serve release 1.
func newFaultyBench(t *testing.T) (*bench, *faultyDatabase) {
	b := newBench(t, "a", "b", "c")
	db := &faultyDatabase{DB: b.db.(*store.DB), around: working}
	b.db = db
	b.restart()
	b.push("1", true)
	b.want("at first", b.round(), "111")
	b.tick()
	return b, db
}

// decided writes out the rollouts and their members.
func (b *bench) decided() string {
	var out strings.Builder
	for _, listed := range b.Fleet.Rollouts(0, 10) {
		r := b.view(listed.ID)
		fmt.Fprintf(&out, "%s is %s in wave %d:", r.Title(), r.State, r.Wave)
		for _, target := range r.Targets {
			fmt.Fprint(&out, " ", target.Wave)
		}
		out.WriteString("; ")
	}
	return out.String()
}

// wantStored requires a restart to change nothing that has been decided.
func (b *bench) wantStored() {
	b.t.Helper()
	before := b.decided()
	b.restart()
	b.want("after a restart", b.decided(), before)
}

func TestNobodyHearsOfADecisionOrWaitsWhileItIsWritten(t *testing.T) {
	b, db := newFaultyBench(t)
	before := b.decided()
	writes := 0
	// This runs on the goroutine that writes, so it would never return if that held a lock that reports or readers take.
	db.around = func(write func() error) error {
		writes++
		b.Dispatcher.Heard("a", *b.statuses["a"])
		b.Devices.Left("c", "first")
		b.want("sent", fmt.Sprint(b.Dispatcher.Outbox()), "[]")
		b.want("shown", b.decided(), before)
		b.want("entitled", b.entitledVersions("a"), "1")
		b.want("listed", fmt.Sprint(len(b.Fleet.Devices(selector.Selector{}))), "3")
		return write()
	}
	_, err := b.Coordinator.Label(t.Context(), api.Labels{Device: "a", Labels: map[string]string{"site": "north"}})
	must(t, err)
	b.push("2", false)
	b.want("writes", fmt.Sprint(writes), "2")
	db.around = working
	b.want("once it is written", b.report("a"), "2")
}

func TestAChangeSpreadsNoFurtherThanTheDatabaseKnows(t *testing.T) {
	for faultName, fault := range map[string]func(func() error) error{"refused": refusing, "answer lost": losingTheAnswer} {
		t.Run("a push/"+faultName, func(t *testing.T) {
			b, db := newFaultyBench(t)
			db.around = fault
			_, err := b.Coordinator.Start(inWaves("2", "1"))
			b.want("the error", fmt.Sprint(err), errDatabase.Error())
			b.want("the devices", b.round(), "111")
			db.around = working
			b.tick()
			b.wantStored()
		})
		t.Run("a push, and another in its place/"+faultName, func(t *testing.T) {
			b, db := newFaultyBench(t)
			db.around = fault
			_, err := b.Coordinator.Start(inWaves("2", "2"))
			b.want("the error", fmt.Sprint(err), errDatabase.Error())
			db.around = working
			b.start(inWaves("3", "1"))
			b.wantStored()
			b.want("the devices", b.round(), "311")
		})
		t.Run("a wave, which is then paused/"+faultName, func(t *testing.T) {
			b, db := newFaultyBench(t)
			id := b.push("2", false)
			db.around = fault
			b.want("the devices", b.round(), "211")
			db.around = working
			b.steer(id, rollout.Pause)
			b.wantStored()
			db.around = fault
			_, err := b.Coordinator.Steer(id, rollout.Resume, "ann")
			b.want("the error", fmt.Sprint(err), errDatabase.Error())
			b.want("still paused", b.round(), "211")
			db.around = working
			b.steer(id, rollout.Resume)
			b.want("in the end", b.round(), "222")
		})
	}
}

func TestABundleThatIsNotStoredEntitlesNobody(t *testing.T) {
	b, db := newFaultyBench(t)
	db.around = refusing
	err := b.Entitlements.RecordBundle(ota.Release{Name: "m", Version: "2", Digest: "2"}, nil)
	b.want("the error", fmt.Sprint(err), errDatabase.Error())
	b.want("entitled", b.entitledVersions("a"), "1")
}

func TestAFullDiskKeepsNoBadReleaseOnTheFleet(t *testing.T) {
	t.Run("a rollback", func(t *testing.T) {
		b, db := newFaultyBench(t)
		id := b.push("2", true)
		b.round()
		db.around = refusing
		_, err := b.Coordinator.Steer(id, rollout.Rollback, "ann")
		b.want("the error", fmt.Sprint(err), "it is done, but a restart would undo it until the database takes it: the database fails")
		b.want("the devices", b.round(), "111")
		db.around = working
		b.tick()
		b.wantStored()
	})
	t.Run("a halt", func(t *testing.T) {
		b, db := newFaultyBench(t)
		id := b.push("bad", false)
		db.around = refusing
		b.obey("a")
		b.tick()
		b.want("the canary", b.report("a"), "1")
		db.around = working
		b.tick()
		b.tick()
		b.wantStored()
		b.want("the canary's part", b.view(id).Targets[0].State, protocol.Failed)
		entries, err := db.Entries(t.Context(), store.AuditQuery{Search: "rollout.halted", Limit: 10})
		must(t, err)
		b.want("halts in the audit log", fmt.Sprint(len(entries)), "1")
	})
}

func TestARemovedCanaryIsReplaced(t *testing.T) {
	b, _ := newFaultyBench(t)
	b.push("2", false)
	_, err := b.Coordinator.Remove(t.Context(), "a", false)
	must(t, err)
	b.want("sent", fmt.Sprint(b.Dispatcher.Outbox()), "[]")
	b.tick()
	b.want("the others", b.report("b")+b.report("c"), "21")
	b.wantStored()
}

func TestRunTakesARolloutToDevicesThatReportAllAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var names []string
		for n := range 20 {
			names = append(names, fmt.Sprint("d", n))
		}
		b := newBench(t, names...)
		ctx, stop := context.WithCancel(t.Context())
		var work sync.WaitGroup
		defer work.Wait()
		defer stop()
		work.Go(func() { b.Coordinator.Run(ctx) })
		var inbox sync.Map
		work.Go(func() {
			eachSecond(ctx, func(context.Context) {
				for _, a := range b.Dispatcher.Outbox() {
					inbox.Store(a.Device, a)
				}
				b.Fleet.Devices(selector.Selector{})
				b.Fleet.Current()
			})
		})
		for _, name := range names {
			work.Go(func() {
				eachSecond(ctx, func(context.Context) {
					received, _ := inbox.Load(name)
					assignment, _ := received.(ota.Assignment)
					b.Dispatcher.Heard(name, obedient(assignment))
					b.Entitlements.Entitled(name)
				})
			})
		}
		time.Sleep(2 * time.Second)
		id := b.start(inWaves("1", "2", "50%"))
		time.Sleep(4 * time.Minute)
		if r := b.view(id); !r.Done || r.Counts.Serving != len(names) {
			t.Errorf("after three soaks: %+v", r)
		}
	})
}

// obedient is the report of a device that serves what it was assigned.
func obedient(a ota.Assignment) protocol.Status {
	status := protocol.Status{IntervalMs: 1000, Assigned: a.Sequence > 0, Sequence: a.Sequence}
	for _, r := range a.Releases {
		status.Models = append(status.Models, protocol.ModelReport{Name: r.Name, Version: r.Version, Digest: r.Digest})
	}
	return status
}
