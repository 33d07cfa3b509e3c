package store

import (
	"context"
	"database/sql"
	"slices"

	"edged/fleet/internal/api"
)

// Continues reports whether the database has all the history of an earlier copy, going by their audit logs.
func (db *DB) Continues(ctx context.Context, earlier *DB) (bool, error) {
	last, err := earlier.Entries(ctx, AuditQuery{Limit: 1})
	if err != nil || len(last) == 0 {
		return err == nil, err
	}
	same, err := db.Entries(ctx, AuditQuery{Before: last[0].ID + 1, Limit: 1})
	return slices.Equal(same, last), err
}

// Change names the devices that a restore has taken out of a backup's fleet, and put into it.
type Change struct{ Removed, Enrolled []string }

// CatchUp takes who may use the fleet from a later database: its devices with their labels, and its tokens. Browsers sign in again.
func (db *DB) CatchUp(ctx context.Context, later *DB) (Change, error) {
	snapshot, err := later.snapshot(ctx)
	if err != nil {
		return Change{}, err
	}
	defer func() { _ = snapshot.Rollback() }()
	var devices [][]any
	laterNames := map[string]string{}
	err = each(ctx, snapshot, "SELECT id, name, enrolled, labels FROM devices ORDER BY name", nil, func(rows *sql.Rows) error {
		var id, name, labels string
		var enrolled int64
		err := rows.Scan(&id, &name, &enrolled, &labels)
		devices = append(devices, []any{id, name, enrolled, labels})
		laterNames[id] = name
		return err
	})
	if err != nil {
		return Change{}, err
	}
	var change Change
	err = db.inTransaction(ctx, func(tx *transaction) {
		names := tx.deviceNames()
		for id, name := range names {
			if laterNames[id] != name {
				tx.exec("DELETE FROM devices WHERE id = ?", id)
				change.Removed = append(change.Removed, name)
			}
		}
		for id, name := range laterNames {
			if names[id] != name {
				change.Enrolled = append(change.Enrolled, name)
			}
		}
		tx.insert("INSERT INTO devices (id, name, enrolled, labels) VALUES %s ON CONFLICT (id) DO UPDATE SET labels = excluded.labels", devices)
		for _, table := range []string{"operators", "tokens", "token_holders", "removals"} {
			tx.exec("DELETE FROM " + table)
			if tx.err == nil {
				tx.err = copyTable(tx, snapshot, table)
			}
		}
	})
	slices.Sort(change.Removed)
	slices.Sort(change.Enrolled)
	return change, err
}

func (tx *transaction) deviceNames() map[string]string {
	names := map[string]string{}
	tx.each("SELECT id, name FROM devices", func(rows *sql.Rows) error {
		var id, name string
		err := rows.Scan(&id, &name)
		names[id] = name
		return err
	})
	return names
}

// RepeatRemovals makes those of the removals that came after this copy of the database. It returns the devices' names.
func (db *DB) RepeatRemovals(ctx context.Context, removals []Removed) ([]string, error) {
	var removed []string
	err := db.inTransaction(ctx, func(tx *transaction) {
		var known int64
		tx.scan("SELECT "+latestRemoval, &known)
		names := tx.deviceNames()
		for _, removal := range removals {
			name, isMember := names[removal.ID]
			if isMember && removal.Serial > known {
				tx.removeDevice(removal.ID, false)
				removed = append(removed, name)
			}
		}
	})
	return removed, err
}

// Voided is what VoidCredentials ended.
type Voided struct {
	Holders []api.Holder
	Tokens  int // enrolment tokens that had uses left
}

// VoidCredentials ends every API token, session and enrolment token. No device needs any of them to stay in the fleet.
func (db *DB) VoidCredentials(ctx context.Context) (Voided, error) {
	holders, err := db.Holders(ctx)
	if err != nil {
		return Voided{}, err
	}
	voided := Voided{Holders: holders}
	err = db.inTransaction(ctx, func(tx *transaction) {
		tx.scan("SELECT count(*) FROM tokens WHERE uses_left > 0", &voided.Tokens)
		tx.exec("DELETE FROM tokens")
		tx.exec("DELETE FROM operators")
	})
	return voided, err
}
