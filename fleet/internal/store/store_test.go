package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edged/internal/format"
)

func TestMissingOrNewerDatabaseIsRefusedAndSecretsAreHashed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	path := filepath.Join(dir, "fleet.db")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil {
		t.Fatal("a lost database was replaced with an empty one")
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	db, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	const secret = "a very secret token"
	_, err = db.write.Exec("PRAGMA user_version = 1000")
	if err := errors.Join(err, db.AddToken(t.Context(), []byte(secret), 1, time.Now()), db.AddHolder(t.Context(), secret, "ann", "viewer"), db.Close()); err != nil {
		t.Fatal(err)
	}
	if stored, _ := os.ReadFile(path); bytes.Contains(stored, []byte(secret)) || !bytes.Contains(stored, hashOf([]byte(secret))) {
		t.Error("the secret is not stored as its hash")
	}
	if _, err := Open(t.Context(), path); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer database gave %v", err)
	}
}
