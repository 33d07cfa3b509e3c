package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/internal/protocol/enroll"
	"edged/ota"
)

// bench is a coordinator on a real database, with devices that do as they are told.
type bench struct {
	Parts
	db       Database
	t        *testing.T
	counter  counter
	order    []string
	samples  map[string][]protocol.Sample
	statuses map[string]*protocol.Status
	assigned map[string]ota.Assignment
}

// counter keeps pace with the clock, as a repository's does.
type counter struct {
	mu   sync.Mutex
	last int64
}

func (c *counter) Next() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, time.Now().UnixMilli())
	return c.last
}

func (c *counter) Witness(n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, min(n, 1<<50))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T, names ...string) *bench {
	path := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(path, nil, 0o600))
	db, err := store.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	must(t, db.AddToken(t.Context(), []byte("secret"), len(names), time.Now().Add(time.Hour)))
	b := &bench{db: db, t: t, order: names, samples: map[string][]protocol.Sample{}, statuses: map[string]*protocol.Status{}, assigned: map[string]ota.Assignment{}}
	b.restart()
	for _, name := range names {
		_, err := b.Devices.Enroll(t.Context(), name, enroll.Request{Secret: []byte("secret"), Name: name})
		must(t, err)
		b.statuses[name] = &protocol.Status{Session: "first", IntervalMs: 10_000, Settings: &protocol.SettingsReport{}}
	}
	return b
}

// restart is a crash: nothing is flushed.
func (b *bench) restart() {
	var err error
	b.Parts, err = Load(b.t.Context(), b.db, func(_ context.Context, device string, from, to time.Time) ([]protocol.Sample, error) {
		return slices.DeleteFunc(slices.Clone(b.samples[device]), func(s protocol.Sample) bool { return s.TimeMs <= from.UnixMilli() || s.TimeMs > to.UnixMilli() }), nil
	}, &b.counter, slog.New(slog.DiscardHandler))
	must(b.t, err)
	b.Devices.SetLinked(true)
}

// tick is a second of Run, without the gates and the saving of reports.
func (b *bench) tick() {
	b.Coordinator.checkPresence(b.t.Context())
	b.Coordinator.step(b.t.Context())
}

func (b *bench) push(version string, allAtOnce bool) int64 {
	return b.start(api.RolloutRequest{Model: "m", Version: version, Digest: version, AllAtOnce: allAtOnce})
}

func (b *bench) start(request api.RolloutRequest) int64 {
	started, err := b.Coordinator.Start(request)
	must(b.t, err)
	return started.ID
}

// report has a device report, and returns the version that it is assigned.
func (b *bench) report(name string) string {
	b.Dispatcher.Heard(name, *b.statuses[name])
	select {
	case <-b.Devices.Changed():
		b.Coordinator.step(b.t.Context())
	default:
	}
	for _, a := range b.Dispatcher.Outbox() {
		if a.Sequence < b.statuses[a.Device].Sequence {
			b.t.Errorf("%s would refuse sequence %d", a.Device, a.Sequence)
		}
		b.assigned[a.Device] = a
	}
	b.statuses[name].Sequence, b.statuses[name].Assigned = b.assigned[name].Sequence, true
	if len(b.assigned[name].Releases) == 0 {
		return ""
	}
	return b.assigned[name].Releases[0].Version
}

// obey has a device try its assignment. Versions that start with "bad" fail.
func (b *bench) obey(name string) (tried string) {
	if tried = b.report(name); tried == "" {
		if len(b.assigned[name].Remove) > 0 {
			b.statuses[name].Models, b.statuses[name].Updates = nil, nil
		}
		b.report(name)
		return ""
	}
	update := protocol.Update{Model: "m", Version: tried, Rollout: b.assigned[name].Releases[0].Rollout, State: protocol.Failed, Reason: "broken"}
	if tried[0] != 'b' {
		update.State, b.statuses[name].Models = protocol.Serving, []protocol.ModelReport{{Name: "m", Digest: tried}}
	}
	b.statuses[name].Updates = []protocol.Update{update}
	b.report(name)
	return tried
}

func (b *bench) want(what, got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (b *bench) state(id int64) string { return b.view(id).State }

func (b *bench) view(id int64) api.Rollout {
	rollout, err := b.Fleet.Rollout(id)
	must(b.t, err)
	return rollout
}

func TestACanaryThatLeavesBeforeItStartsIsReplacedAndOnlyADigestOpensTheRollout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b", "c")
		b.report("a")
		b.report("b")
		id := b.push("1", false)
		b.want("the canary", b.report("a"), "1")
		b.want("the next", b.report("b"), "")

		b.statuses["a"].Updates = []protocol.Update{{Rollout: id, State: protocol.Serving}}
		b.report("a")
		b.want("after a claim with no digest", b.state(id), api.Canary)

		for range 36 {
			time.Sleep(time.Second)
			b.report("b")
		}
		b.report("b")
		b.report("c")
		b.tick()
		b.want("the new canary", b.obey("b"), "1")
		b.want("the rest", b.report("c"), "1")
	})
}

func TestGoingBackCountsOnlyOnceTheDeviceHasConfirmedIt(t *testing.T) {
	b := newBench(t, "a")
	b.push("1", true)
	b.obey("a")
	b.push("2", true)
	b.report("a") // it still serves 1, and is about to switch
	id := b.push("1", true)
	progress := func() string {
		rollout, err := b.Fleet.Rollout(id)
		must(t, err)
		return rollout.Targets[0].State
	}
	b.want("before", progress(), api.Waiting)
	b.obey("a")
	b.want("after", progress(), protocol.Serving)
}

func TestLostAssignmentIsRepeatedUntilAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a")
		b.report("a")
		b.push("1", true)
		resent := func() int {
			b.Dispatcher.Outbox()
			time.Sleep(resendAfter + time.Second)
			b.tick()
			return len(b.Dispatcher.Outbox())
		}
		if resent() != 1 {
			t.Error("it was not repeated")
		}
		if b.obey("a"); resent() != 0 {
			t.Error("it was repeated after the acknowledgement")
		}
	})
}

func TestSequencePassesWhatADeviceHoldsButNotALie(t *testing.T) {
	b := newBench(t, "a", "b")
	ahead := time.Now().AddDate(1, 0, 0).UnixMilli()
	b.Dispatcher.Heard("a", protocol.Status{Sequence: ahead})
	if got := b.Dispatcher.Outbox()[0].Sequence; got <= ahead {
		t.Errorf("sequence %d does not pass %d", got, ahead)
	}
	b.Dispatcher.Heard("b", protocol.Status{Sequence: math.MaxInt64 - 1})
	if got := b.Dispatcher.Outbox()[0].Sequence; got <= 0 || got > 1<<51 {
		t.Errorf("a lie moved the sequence to %d", got)
	}
}

func TestAnyHistoryEndsOnTheNewestGoodReleaseAndABadOneReachesOneDevice(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	for seed := range uint64(25) {
		random, b := rand.New(rand.NewPCG(seed, 0)), newBench(t, names...)
		newestGood, victims := "", map[string]string{}
		obey := func(name string) {
			if tried := b.obey(name); tried != "" && tried[0] == 'b' {
				if victim, ok := victims[tried]; ok {
					t.Fatalf("seed %d: %s was tried by %s, then by %s", seed, tried, victim, name)
				}
				victims[tried] = name
			}
		}
		for step := range 40 {
			switch name := names[random.IntN(len(names))]; random.IntN(10) {
			case 0:
				newestGood = fmt.Sprint(step)
				b.push(newestGood, random.IntN(2) == 0)
			case 1:
				b.push(fmt.Sprint("bad", step), false)
			case 2:
				b.Devices.Left(name, "first")
			case 3:
				b.restart()
			default:
				obey(name)
			}
		}
		for range 12 {
			for _, name := range names {
				obey(name)
			}
		}
		for _, name := range names {
			if newestGood != "" && !b.statuses[name].Serves(newestGood) {
				t.Errorf("seed %d: %s serves %v, want %s", seed, name, b.statuses[name].Models, newestGood)
			}
		}
	}
}
