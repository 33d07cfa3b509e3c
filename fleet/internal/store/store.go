// Package store is the controller's database.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite" // registers the driver

	"edged/internal/format"
)

// migrations only ever grows. A database's user_version counts those applied.
var migrations = []string{`
	CREATE TABLE operators (token_hash BLOB PRIMARY KEY);
	CREATE TABLE tokens (secret_hash BLOB PRIMARY KEY, uses_left INTEGER NOT NULL, expires INTEGER NOT NULL);
	CREATE TABLE devices (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, enrolled INTEGER NOT NULL,
		last_seen_ms INTEGER NOT NULL DEFAULT 0, last_status BLOB);
	CREATE TABLE rollouts (id INTEGER PRIMARY KEY, model TEXT NOT NULL, version TEXT NOT NULL, digest TEXT NOT NULL,
		state TEXT NOT NULL, canary TEXT NOT NULL, reason TEXT NOT NULL);
	CREATE TABLE failures (device TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
		rollout INTEGER NOT NULL REFERENCES rollouts, reason TEXT NOT NULL, PRIMARY KEY (device, rollout));`,
}

// DB is an open database.
type DB struct{ sql *sql.DB }

// Open migrates the database at path, which must exist: an empty one in place
// of a lost one would turn the whole fleet away.
func Open(ctx context.Context, path string) (*DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: absolute,
		RawQuery: "mode=rw&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_pragma=busy_timeout(5000)"}
	handle, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	handle.SetMaxOpenConns(1)
	db := &DB{handle}
	if err := db.inTransaction(ctx, migrate); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return db, nil
}

func migrate(tx *sql.Tx) error {
	var version int
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version != 0 {
		if err := format.Check(version, len(migrations)); err != nil {
			return err
		}
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.Exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", migrations[version], version+1)); err != nil {
			return fmt.Errorf("migrate to version %d: %w", version+1, err)
		}
	}
	return nil
}

// Close closes the database.
func (db *DB) Close() error { return db.sql.Close() }

func (db *DB) inTransaction(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := db.sql.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

func (db *DB) each(ctx context.Context, query string, scan func(*sql.Rows) error) error {
	rows, err := db.sql.QueryContext(ctx, query)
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
