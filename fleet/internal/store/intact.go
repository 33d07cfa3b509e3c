package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"edged/internal/format"
)

// A database up to this size is read whole at each start. Of a larger one, the tables of history are left out.
const wholeCheckBytes = 64 << 20

// history lists the tables that grow with time, and that the controller can run a fleet without reading.
var history = []string{"points", "audit"}

// ErrDamaged marks a database that must be neither run from nor backed up.
var ErrDamaged = errors.New("the database is damaged")

func damage(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Check refuses an SQLite file that does not hold a fleet, or whose records of the fleet are damaged.
// It takes no longer for a file with more history, and changes nothing in it.
func Check(ctx context.Context, path string) error { return check(ctx, path, wholeCheckBytes) }

// CheckWhole is Check that reads every page, however many there are.
func CheckWhole(ctx context.Context, path string) error { return check(ctx, path, 1<<62) }

func check(ctx context.Context, path string, wholeUpTo int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// SQLite would take this for a new database, and delete the write-ahead log beside it.
	if info.Size() == 0 {
		return damage("the file is empty")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	source := url.URL{Scheme: "file", Path: absolute, RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}
	handle, err := pool(source.String(), 1)
	if err != nil {
		return err
	}
	defer handle.Close()
	err = checkLength(ctx, handle, path, info.Size())
	if err == nil {
		err = checkContent(ctx, handle, info.Size() <= wholeUpTo)
	}
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	// SQLITE_ERROR is what a missing table gives. Other codes, such as for a lock or a permission, say nothing of the content.
	if isSQLite && slices.Contains([]int{sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}, failure.Code()&0xff) {
		return damage("%v", err)
	}
	return err
}

// checkLength finds a file cut within its last page, which SQLite would fill up with zeros.
func checkLength(ctx context.Context, handle *sql.DB, path string, size int64) error {
	var pageSize int64
	err := handle.QueryRowContext(ctx, "PRAGMA page_size").Scan(&pageSize)
	if err != nil || size%pageSize == 0 {
		return err
	}
	log, err := os.Stat(path + "-wal")
	if err == nil && log.Size() > 0 {
		return nil // a checkpoint may have been cut short, and the log then has the page
	}
	return damage("the file ends in the middle of a page")
}

func checkContent(ctx context.Context, handle *sql.DB, whole bool) error {
	var version int
	err := handle.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version)
	if err != nil {
		return err
	}
	if version < 1 {
		return damage("it holds no fleet")
	}
	var operators int
	err = handle.QueryRowContext(ctx, "SELECT count(token_hash) FROM operators").Scan(&operators)
	if err != nil {
		return err
	}
	err = format.Check(version, len(migrations))
	if err != nil {
		return err
	}
	if operators == 0 { // a fleet's last operator cannot be revoked
		return damage("it holds no fleet")
	}
	if whole {
		return checkPages(ctx, handle, "PRAGMA integrity_check(1)")
	}
	var names []string
	err = each(ctx, handle, "SELECT name FROM sqlite_schema WHERE type = 'table'", nil, func(rows *sql.Rows) error {
		names = append(names, "")
		return rows.Scan(&names[len(names)-1])
	})
	for _, name := range names {
		if err == nil && !slices.Contains(history, name) {
			err = checkPages(ctx, handle, "SELECT * FROM pragma_integrity_check(?)", name)
		}
	}
	return err
}

func checkPages(ctx context.Context, handle *sql.DB, query string, args ...any) error {
	var verdict string
	err := handle.QueryRowContext(ctx, query, args...).Scan(&verdict)
	if err == nil && verdict != "ok" {
		return damage("SQLite's check says %.200q", verdict)
	}
	return err
}

// ErrOtherFleet marks a database that is sound, but that belongs to a fleet with other keys.
var ErrOtherFleet = errors.New("the database is another fleet's")

// Claim marks an SQLite database as that of the fleet with this number, which is not 0, unless it has another's mark.
func (db *DB) Claim(ctx context.Context, fleet int32) error {
	var marked int32
	err := db.row(ctx, "PRAGMA application_id").Scan(&marked)
	if err != nil || marked == fleet {
		return err
	}
	if marked != 0 {
		return ErrOtherFleet
	}
	_, _ = db.exec(ctx, fmt.Sprint("PRAGMA application_id = ", fleet)) // on a full disk, a later start does it
	return nil
}
