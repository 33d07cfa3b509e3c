package store

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol"
	"edged/internal/testenv"
	"edged/ota"
)

// onEachDatabase gives test a way to open the same new database again and again.
func onEachDatabase(t *testing.T, test func(t *testing.T, open func() *DB)) {
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			place := filepath.Join(t.TempDir(), "db")
			must(t, os.WriteFile(place, nil, 0o600))
			open := Open
			if kind == "PostgreSQL" {
				place = testenv.Postgres(t)
				open = OpenPostgres
			}
			test(t, func() *DB {
				db, err := open(t.Context(), place)
				must(t, err)
				t.Cleanup(func() { must(t, db.Close()) })
				return db
			})
		})
	}
}

func wantToken(t *testing.T, db *DB, secret, device, refusal string) {
	t.Helper()
	err := db.CheckToken(t.Context(), []byte(secret), device)
	if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
		t.Errorf("token %s for device %s gave %v, want %q", secret, device, err, refusal)
	}
}

func TestVersion2GainsWhatItsReportsAndAuditLogImply(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, open func() *DB) {
		all := migrations
		migrations = all[:2]
		defer func() { migrations = all }()
		old := open()
		migrations = all
		release := ota.Release{Name: "m", Version: "1", Digest: "d1"}
		status, err := protocol.Encode(protocol.Status{Report: protocol.Report{Models: []protocol.ModelReport{{Name: "m", Version: "1", Digest: "d1"}}}})
		must(t, err)
		must(t, old.inTransaction(t.Context(), func(tx *transaction) {
			tx.exec("INSERT INTO operators (token_hash) VALUES (?)", hashOf([]byte("api")))
			for _, secret := range []string{"image", "other"} {
				tx.exec("INSERT INTO tokens VALUES (?, 5, ?)", hashOf([]byte(secret)), time.Now().Add(time.Hour).Unix())
			}
			tx.exec("INSERT INTO devices (id, name, enrolled, last_status) VALUES ('a', 'a', 1, ?), ('unlogged', 'unlogged', 1, NULL)", status)
			for _, id := range []string{"a", "gone"} {
				tx.audit(Entry{Action: "device.enrolled", Subject: id, Detail: fmt.Sprintf("ID %s, with token %.6x", id, hashOf([]byte("image")))})
			}
		}))

		db := open()
		records, err := db.Load(t.Context())
		must(t, err)
		if len(records.Devices) != 2 || !slices.Equal(records.Grants, []Grant{{"a", release}}) {
			t.Errorf("the migration gave %+v", records)
		}
		wantToken(t, db, "other", "gone", "was removed")
		wantToken(t, db, "image", "new", "")
		_, err = db.RemoveDevice(t.Context(), "a", false)
		must(t, err)
		wantToken(t, db, "image", "new", "closed")
		wantToken(t, db, "other", "new", "")
		_, err = db.RemoveDevice(t.Context(), "unlogged", false)
		must(t, err)
		wantToken(t, db, "other", "new", "closed")
	})
}

func TestRemovalBarsOlderTokensAndEntitlementsSurviveACopy(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, open func() *DB) {
		ctx := t.Context()
		db := open()
		must(t, db.AddHolder(ctx, "api", "operator", "operator"))
		addToken := func(secret string) { must(t, db.AddToken(ctx, []byte(secret), 5, time.Now().Add(time.Hour))) }
		for _, secret := range []string{"image", "repeat", "unused", "kept"} {
			addToken(secret)
		}
		must(t, db.AddDevice(ctx, []byte("image"), "a", "a"))
		must(t, db.AddDevice(ctx, []byte("image"), "b", "b"))
		must(t, db.AddDevice(ctx, []byte("kept"), "c", "c"))
		wantToken(t, db, "repeat", "a", "")
		removal, err := db.RemoveDevice(ctx, "a", false)
		must(t, err)
		if len(removal.Tokens) != 2 || !removal.TokensClosed {
			t.Errorf("the removal is %+v", removal)
		}
		addToken("later")
		_, err = db.RemoveDevice(ctx, "c", true)
		must(t, err)
		want := Entitlements{
			Admissions: []Admission{{"b", RolloutSet{}.With(1 << 40).With(3).With(3)}},
			Grants:     []Grant{{EveryDevice, ota.Release{Name: "m", Version: "1", Digest: "d1"}}},
		}
		must(t, db.Save(ctx, Records{Entitlements: Entitlements{Admissions: []Admission{{"b", RolloutSet{}.With(3)}, want.Admissions[0]}, Grants: want.Grants}}))

		path := filepath.Join(t.TempDir(), "copy")
		must(t, db.Export(ctx, path))
		copied, err := Open(ctx, path)
		must(t, err)
		defer copied.Close()
		for _, db := range []*DB{db, copied} {
			wantToken(t, db, "image", "a", "was removed")
			wantToken(t, db, "unused", "a", "was removed")
			wantToken(t, db, "later", "a", "")
			wantToken(t, db, "later", "c", "was removed")
			wantToken(t, db, "image", "a with a new key", "closed")
			wantToken(t, db, "repeat", "a with a new key", "closed")
			wantToken(t, db, "image", "b", "")
			wantToken(t, db, "unused", "new", "")
			wantToken(t, db, "kept", "new", "")
			records, err := db.Load(ctx)
			must(t, err)
			if !reflect.DeepEqual(records.Entitlements, want) || !slices.Equal(records.Admissions[0].Rollouts.IDs(), []int64{3, 1 << 40}) {
				t.Errorf("the entitlements are %+v", records.Entitlements)
			}
		}
	})
}
