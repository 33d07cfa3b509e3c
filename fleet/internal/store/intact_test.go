package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// withHistory returns a fleet's database whose samples take this many kilobytes, and where the root page of each table starts.
func withHistory(t testing.TB, kilobytes int) (path string, roots map[string]int64) {
	path = filepath.Join(t.TempDir(), "fleet.db")
	writeErr := os.WriteFile(path, nil, 0o600)
	db, err := Open(t.Context(), path)
	if writeErr != nil || err != nil {
		t.Fatal(writeErr, err)
	}
	_, err = db.exec(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
		INSERT INTO points SELECT 0, i, 'device', 0, zeroblob(230) FROM n`, 4*kilobytes)
	roots = map[string]int64{}
	for _, table := range []string{"devices", "points"} {
		var offset int64
		err = errors.Join(err, db.row(t.Context(), "SELECT (rootpage - 1) * 4096 FROM sqlite_schema WHERE name = ?", table).Scan(&offset))
		roots[table] = offset
	}
	err = errors.Join(err, db.AddHolder(t.Context(), "token", "ann", "operator"), db.Close())
	if err != nil {
		t.Fatal(err)
	}
	return path, roots
}

func TestALargeDatabaseIsCheckedButForItsHistory(t *testing.T) {
	for table, refusedAtStart := range map[string]bool{"devices": true, "points": false} {
		path, roots := withHistory(t, 100)
		must(t, check(t.Context(), path, 0))
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt(make([]byte, 4096), roots[table])
		must(t, errors.Join(err, file.Close()))

		err = check(t.Context(), path, 0)
		if refusedAtStart && !errors.Is(err, ErrDamaged) || !refusedAtStart && err != nil {
			t.Errorf("with %s damaged, a start gave %v", table, err)
		}
		err = CheckWhole(t.Context(), path)
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("with %s damaged, the whole check gave %v", table, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for name, kilobytes := range map[string]int{"whole": 50 << 10, "large": 500 << 10} {
		b.Run(name, func(b *testing.B) {
			path, _ := withHistory(b, kilobytes)
			for b.Loop() {
				err := Check(b.Context(), path)
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
