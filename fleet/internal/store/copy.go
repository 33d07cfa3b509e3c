package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
)

const rowsPerCopy = 2000

// Empty reports whether the database has never held a fleet.
func (db *DB) Empty(ctx context.Context) (empty bool, err error) {
	err = db.row(ctx, "SELECT count(*) = 0 FROM operators").Scan(&empty)
	return empty, err
}

// Export writes the database, as it is at one moment, to a new SQLite file.
func (db *DB) Export(ctx context.Context, path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	if !db.postgres {
		_, err := db.read.ExecContext(ctx, "VACUUM INTO ?", path)
		return err
	}
	out, err := Open(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(out.Import(ctx, db), out.Close())
}

// Import fills an empty database with all of another, or with nothing.
func (db *DB) Import(ctx context.Context, from *DB) error {
	snapshot, err := from.snapshot(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Rollback() }()
	return db.inTransaction(ctx, func(tx *transaction) {
		for _, table := range tables {
			if err := copyTable(tx, snapshot, table); err != nil {
				tx.err = err
				return
			}
		}
	})
}

// snapshot reads the database as it is at one moment, until it is rolled back.
func (db *DB) snapshot(ctx context.Context) (*sql.Tx, error) {
	options := &sql.TxOptions{ReadOnly: true}
	if db.postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	return db.read.BeginTx(ctx, options)
}

// copyTable relies on the same migrations having put the columns in the same order.
func copyTable(tx *transaction, from *sql.Tx, table string) error {
	var pending [][]any
	flush := func() error {
		tx.insert("INSERT INTO "+table+" VALUES %s", pending)
		pending = nil
		return tx.err
	}
	if err := each(tx.ctx, from, "SELECT * FROM "+table, nil, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		values, places := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			places[i] = &values[i]
		}
		if err := rows.Scan(places...); err != nil {
			return err
		}
		if pending = append(pending, values); len(pending) < rowsPerCopy {
			return nil
		}
		return flush()
	}); err != nil {
		return err
	}
	return flush()
}
