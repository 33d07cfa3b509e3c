package store

import (
	"errors"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"edged/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneControllerLeadsAndAFormerOneCannotWrite(t *testing.T) {
	ctx, url := t.Context(), testenv.Postgres(t)
	var both [2]*DB
	for i := range both {
		db, err := OpenPostgres(ctx, url)
		must(t, err)
		defer db.Close()
		both[i] = db
	}
	first, second := both[0], both[1]
	leading, resign, err := first.Lead(ctx, "first:1")
	must(t, err)
	defer resign()
	if also, _, err := second.Lead(ctx, "second:1"); also != nil || err != nil {
		t.Fatalf("a second controller led too (%v)", err)
	}
	must(t, first.AddToken(ctx, []byte("secret"), 1, time.Now().Add(time.Hour)))
	must(t, first.AddDevice(ctx, []byte("secret"), "id", "name"))
	if err := first.AddDevice(ctx, []byte("secret"), "id2", "name2"); !errors.Is(err, ErrToken) {
		t.Errorf("spending a token twice gave %v", err)
	}
	must(t, first.Save(ctx, Records{Rollouts: []Rollout{{ID: 1, Reason: "a device's \x00 and \xff"}}, Members: []Member{{Rollout: 1, Device: "id"}}, Failures: []Failure{{"id", 1, "why"}}}))

	_, err = second.exec(ctx, "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory'")
	must(t, err)
	taken, resignAgain, err := second.Lead(ctx, "second:1")
	if taken == nil {
		t.Fatalf("the lead was not free (%v)", err)
	}
	defer resignAgain()
	if _, err := first.RemoveDevice(ctx, "id", false); !errors.Is(err, ErrDeposed) {
		t.Errorf("the former leader's write gave %v", err)
	}
	<-leading.Done()

	path := filepath.Join(t.TempDir(), "copy")
	must(t, second.Export(ctx, path))
	copied, err := Open(ctx, path)
	must(t, err)
	defer copied.Close()
	want, err := second.Load(ctx)
	got, copyErr := copied.Load(ctx)
	if must(t, errors.Join(err, copyErr)); !reflect.DeepEqual(got, want) || len(got.Devices)+len(got.Members)+len(got.Failures) != 3 {
		t.Errorf("the copy holds %+v, want %+v", got, want)
	}
}
