package folder

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/fleet/internal/replica"
	"edged/fleet/internal/store"
	"edged/internal/testenv"
)

const pageSize = 4096

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFleet(t *testing.T) Folder {
	f := Folder{Dir: t.TempDir(), MQTT: Listen{Port: 1}, HTTP: Listen{Port: 2}}
	must(t, f.Create(""))
	must(t, openAndClose(t, f))
	return f
}

func openAndClose(t *testing.T, f Folder) error {
	db, err := f.OpenDatabase(t.Context())
	if err != nil {
		return err
	}
	return db.Close()
}

func content(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func otherProgramsDatabase(t *testing.T, statements string) []byte {
	path := filepath.Join(t.TempDir(), "other.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), statements)
	must(t, errors.Join(err, db.Close()))
	return content(t, path)
}

func databaseWithNoFleet(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "new.db")
	must(t, os.WriteFile(path, nil, 0o600))
	db, err := store.Open(t.Context(), path)
	must(t, err)
	must(t, db.Close())
	return content(t, path)
}

func TestADamagedDatabaseIsRefusedAndLeftAsItIs(t *testing.T) {
	f := newFleet(t)
	path := f.Path(Database)
	good := content(t, path)
	damaged := map[string][]byte{
		"empty":                 {},
		"one byte":              good[:1],
		"its header":            good[:100],
		"its first page":        good[:pageSize],
		"less a page":           good[:len(good)-pageSize],
		"less a byte":           good[:len(good)-1],
		"zeros":                 make([]byte, len(good)),
		"text":                  bytes.Repeat([]byte("not a database\n"), 1000),
		"another program's":     otherProgramsDatabase(t, "CREATE TABLE notes (text)"),
		"one with our version":  otherProgramsDatabase(t, "CREATE TABLE notes (text); PRAGMA user_version = 2"),
		"one with a higher one": otherProgramsDatabase(t, "CREATE TABLE notes (text); PRAGMA user_version = 77"),
		"one with no fleet":     databaseWithNoFleet(t),
		"another fleet's":       content(t, newFleet(t).Path(Database)),
	}
	for page := 0; page < len(good); page += pageSize {
		spoilt := slices.Clone(good)
		copy(spoilt[page:], bytes.Repeat([]byte{0xa5}, pageSize))
		damaged["a corrupt page"+strings.Repeat("+", page/pageSize)] = spoilt
	}
	for name, data := range damaged {
		must(t, os.WriteFile(path, data, 0o600))
		err := openAndClose(t, f)
		if err == nil || !strings.Contains(err.Error(), "edgectl restore") || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", name, err)
		}
		if !bytes.Equal(content(t, path), data) {
			t.Errorf("%s: the file was changed", name)
		}
	}
	must(t, os.WriteFile(path, good, 0o600))
	must(t, openAndClose(t, f))
}

func TestPostgreSQLThatLostTheFleetIsRefusedByEveryController(t *testing.T) {
	first := newFleet(t)
	first.Database = testenv.Postgres(t)
	second := first
	second.Dir = t.TempDir()
	must(t, os.CopyFS(second.Dir, os.DirFS(first.Dir)))
	db, err := first.OpenDatabase(t.Context())
	must(t, err)
	must(t, errors.Join(replica.New(db, first.Path(Repository)).Push(t.Context()), db.Close()))
	must(t, openAndClose(t, second))

	stranger := newFleet(t)
	stranger.Database = first.Database
	err = openAndClose(t, stranger)
	if !errors.Is(err, store.ErrOtherFleet) {
		t.Errorf("another fleet's controller got %v", err)
	}

	server, err := sql.Open("pgx", first.Database)
	must(t, err)
	defer server.Close()
	_, err = server.ExecContext(t.Context(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	must(t, err)
	for _, f := range []Folder{first, second} {
		err = openAndClose(t, f)
		if err == nil || !strings.Contains(err.Error(), "holds no fleet") {
			t.Errorf("got %v", err)
		}
	}
	var tables int
	must(t, server.QueryRowContext(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables))
	if tables != 0 {
		t.Errorf("the refusal left %d tables in the way of a dump", tables)
	}

	must(t, os.Rename(second.Path(movedDatabase), second.Path(Database))) // as the error offers
	must(t, openAndClose(t, second))
}
