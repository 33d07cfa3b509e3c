// Package store is the controller's database: SQLite in the fleet's folder, or PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	_ "modernc.org/sqlite" // registers the driver
)

const (
	readers = 4
	// Longer statements cost SQLite more to prepare, and shorter ones cost PostgreSQL more round trips.
	rowsPerInsert = 40
)

// DB is an open database. Each writing pool has one connection, so its transactions commit in order.
type DB struct {
	read, write *sql.DB
	bulk        *sql.DB // writes samples; on SQLite it is write
	postgres    bool
	term        atomic.Int64 // of this controller's leadership, if it has led
}

// Open migrates the SQLite database at path, which must exist. An empty file becomes a new database, so
// Check first one that should hold a fleet: an empty one in place of a lost one would turn the whole fleet away.
func Open(ctx context.Context, path string) (*DB, error) {
	db, err := openSQLite(path)
	if err != nil {
		return nil, err
	}
	if err := db.inTransaction(ctx, migrate); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return db, nil
}

func openSQLite(path string) (*DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: absolute, RawQuery: "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_pragma=cache_size(-16384)&_pragma=journal_size_limit(67108864)"}
	write, writeErr := pool(source.String(), 1)
	read, readErr := pool(source.String(), readers)
	return &DB{read: read, write: write, bulk: write}, errors.Join(writeErr, readErr)
}

func pool(source string, size int) (*sql.DB, error) {
	handle, err := sql.Open("sqlite", source)
	if err == nil {
		handle.SetMaxOpenConns(size)
		handle.SetMaxIdleConns(size)
	}
	return handle, err
}

// Close closes the database.
func (db *DB) Close() error { return errors.Join(db.read.Close(), db.bulk.Close(), db.write.Close()) }

// spell numbers a query's question marks where the database needs it.
func (db *DB) spell(query string) string {
	if !db.postgres {
		return query
	}
	var out strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			fmt.Fprintf(&out, "$%d", i)
		}
		out.WriteString(part)
	}
	return out.String()
}

// storable mends text that PostgreSQL would refuse, so that no device's words can fail a transaction.
func storable(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return args
}

// transaction does nothing more after its first error, which it keeps.
type transaction struct {
	db  *DB
	ctx context.Context
	sql *sql.Tx
	err error
}

func (db *DB) inTransaction(ctx context.Context, work func(*transaction)) error {
	return db.transact(ctx, db.write, work)
}

func (db *DB) transact(ctx context.Context, on *sql.DB, work func(*transaction)) error {
	handle, err := on.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	tx := &transaction{db: db, ctx: ctx, sql: handle}
	tx.fence()
	if work(tx); tx.err != nil {
		_ = handle.Rollback()
		return tx.err
	}
	return handle.Commit()
}

// exec runs one statement as a transaction, and returns how many rows it changed.
func (db *DB) exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.inTransaction(ctx, func(tx *transaction) { changed = tx.exec(query, args...) })
	return changed, err
}

func (tx *transaction) exec(query string, args ...any) (changed int64) {
	if tx.err != nil {
		return 0
	}
	var result sql.Result
	if result, tx.err = tx.sql.ExecContext(tx.ctx, tx.db.spell(query), storable(args)...); tx.err == nil {
		changed, tx.err = result.RowsAffected()
	}
	return changed
}

// insert runs a statement whose %s stands for the rows' values.
func (tx *transaction) insert(statement string, rows [][]any) {
	for some := range slices.Chunk(rows, rowsPerInsert) {
		values := strings.Repeat(",("+marks(len(some[0]))+")", len(some))[1:]
		tx.exec(fmt.Sprintf(statement, values), slices.Concat(some...)...)
	}
}

func marks(n int) string { return strings.Repeat(",?", n)[1:] }

func (tx *transaction) scan(query string, into ...any) {
	if tx.err == nil {
		tx.err = tx.sql.QueryRowContext(tx.ctx, query).Scan(into...)
	}
}

func (db *DB) row(ctx context.Context, query string, args ...any) *sql.Row {
	return db.read.QueryRowContext(ctx, db.spell(query), storable(args)...)
}

type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// list scans every row of a query.
func list[T any](ctx context.Context, db *DB, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	all := []T{}
	err := each(ctx, db.read, db.spell(query), storable(args), func(rows *sql.Rows) error {
		var one T
		err := scan(rows, &one)
		all = append(all, one)
		return err
	})
	return all, err
}

func each(ctx context.Context, from querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
