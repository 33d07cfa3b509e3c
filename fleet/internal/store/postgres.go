package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Keys of advisory locks.
const (
	migrationLock int64 = 0x65646765_64000001
	leaderLock    int64 = 0x65646765_64000002
)

const (
	// The server ends a leader's session, and so its lock, after leaseTime without a heartbeat.
	// A leader that is cut off notices within heartbeat and heartbeatTimeout, which is sooner.
	leaseTime        = 15 * time.Second
	heartbeat        = time.Second
	heartbeatTimeout = 8 * time.Second
	connectTimeout   = 10 * time.Second
)

// maxSilence is how long a statement may wait for a word from the server. No migration may take longer.
var maxSilence = leaseTime

// ErrDeposed refuses a write by a controller that another has replaced.
var ErrDeposed = errors.New("another controller has taken the lead")

// OpenPostgres connects to the database that a postgres:// URL names, and migrates it.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	open := func(size int) *sql.DB {
		handle := stdlib.OpenDB(*config)
		handle.SetMaxOpenConns(size)
		handle.SetMaxIdleConns(size)
		// Once one connection has proved dead, no other to the same server is left to try.
		handle.SetConnMaxIdleTime(maxSilence / 3)
		return handle
	}
	db := &DB{read: open(readers + 1), write: open(1), bulk: open(1), postgres: true} // one more for the lock
	if err := db.inTransaction(ctx, migrate); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s on %s: %w", config.Database, config.Host, err), db.Close())
	}
	return db, nil
}

// HoldsFleet reports whether the database that a postgres:// URL names has a fleet in it. It changes nothing there.
func HoldsFleet(ctx context.Context, url string) (holds bool, err error) {
	config, err := parseURL(url)
	if err != nil {
		return false, err
	}
	handle := stdlib.OpenDB(*config)
	defer handle.Close()
	err = handle.QueryRowContext(ctx, "SELECT to_regclass('operators') IS NOT NULL").Scan(&holds)
	if err == nil && holds {
		err = handle.QueryRowContext(ctx, "SELECT count(*) > 0 FROM operators").Scan(&holds)
	}
	if err != nil {
		return false, fmt.Errorf("open the database %s on %s: %w", config.Database, config.Host, err)
	}
	return holds, nil
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the database's URL is invalid: %w", err)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// A frozen controller must not hold its successor up.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(leaseTime.Milliseconds())
	config.DialFunc = watchSilence(config.DialFunc, maxSilence)
	return config, nil
}

// Shared reports whether other controllers may be using the database.
func (db *DB) Shared() bool { return db.postgres }

// Lead makes this controller, which the others reach at address, the only one that writes. It returns a
// nil context if another leads. Otherwise the context ends when the lead is lost, and resign gives it up.
func (db *DB) Lead(ctx context.Context, address string) (leading context.Context, resign func(), err error) {
	conn, err := db.read.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	var won bool
	if err = conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", leaderLock).Scan(&won); err == nil && !won {
		return nil, nil, conn.Close()
	}
	// The lock belongs to the session, which must therefore never go back to the pool.
	discard := func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
	var term int64
	if err == nil {
		_, err = conn.ExecContext(ctx, fmt.Sprint("SET idle_session_timeout = ", leaseTime.Milliseconds()))
	}
	if err == nil {
		err = conn.QueryRowContext(ctx, "UPDATE leader SET term = term + 1, address = $1 RETURNING term", address).Scan(&term)
	}
	if err != nil {
		discard()
		return nil, nil, err
	}
	db.term.Store(term)
	leading, lose := context.WithCancelCause(ctx)
	held, release := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	go func() {
		defer close(released)
		defer discard()
		lose(beat(held, conn))
	}()
	return leading, func() { release(); <-released }, nil
}

func beat(ctx context.Context, conn *sql.Conn) error {
	for ticks := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		soon, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		err := conn.PingContext(soon)
		if cancel(); err != nil {
			return fmt.Errorf("lost the database: %w", err)
		}
	}
}

// Leader returns the address of the controller that last took the lead.
func (db *DB) Leader(ctx context.Context) (address string, err error) {
	err = db.row(ctx, "SELECT address FROM leader").Scan(&address)
	return address, err
}

// fence fails the transaction of a former leader, and makes the next one wait for those in progress.
func (tx *transaction) fence() {
	if held := tx.db.term.Load(); held != 0 {
		var term int64
		if tx.scan("SELECT term FROM leader FOR SHARE", &term); tx.err == nil && term != held {
			tx.err = ErrDeposed
		}
	}
}
