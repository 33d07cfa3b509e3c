package devices

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/internal/protocol/enroll"
)

// bench is a registry on a real database.
type bench struct {
	*Registry
	store *store.DB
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
	b := &bench{Registry: NewRegistry(db, nil, slog.New(slog.DiscardHandler)), store: db}
	for _, name := range names {
		_, err := b.Enroll(t.Context(), name, enroll.Request{Secret: []byte("secret"), Name: name})
		must(t, err)
	}
	return b
}

func TestStaleGoodbyeLeavesADeviceOnline(t *testing.T) {
	b := newBench(t, "a")
	b.Heard("a", protocol.Status{Session: "second"})
	b.Left("a", "first")
	if !b.Get("a").Online {
		t.Error("an earlier session's will took the device offline")
	}
	b.Left("a", "second")
	if b.Get("a").Online {
		t.Error("the device is online after its goodbye")
	}
}

func TestASnapshotStaysAsItWasTaken(t *testing.T) {
	b := newBench(t, "a", "b")
	b.Heard("a", protocol.Status{Session: "first"})
	taken := b.Snapshot().Devices
	b.Left("a", "first")
	b.Heard("b", protocol.Status{})
	_, err := b.Remove(t.Context(), "a", false)
	must(t, err)
	if len(taken) != 2 || taken[0].Name != "a" || !taken[0].Online || taken[1].Online {
		t.Errorf("it became %+v and %+v", taken[0], taken[1])
	}
}

func TestAReportIsSavedAtOnceOnlyIfWhatServesHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a")
		report := func(digest, session string) (storedSession string) {
			b.Heard("a", protocol.Status{Session: session, Report: protocol.Report{Models: []protocol.ModelReport{{Name: "m", Digest: digest}}}})
			b.SaveDue(t.Context())
			stored, err := b.store.Load(t.Context())
			must(t, err)
			return stored.Devices[0].Status.Session
		}
		got := report("1", "a") + report("1", "b") + report("2", "c") + report("2", "d")
		time.Sleep(saveReportEvery)
		got += report("2", "e")
		if got != "aacce" {
			t.Errorf("the database held %q in turn", got)
		}
	})
}
