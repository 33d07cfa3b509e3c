package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"edged/fleet/internal/api"
)

// The kinds of secret that stand in for an API token for a while.
const (
	Ticket  = "ticket"  // in a link that signs a browser in, once
	Session = "session" // in that browser's cookie
)

// Errors about holders of API tokens.
var (
	ErrNameTaken    = errors.New("that name already has a token: revoke it first, or choose another name")
	ErrNoHolder     = errors.New("no token has that name: 'edgectl access list' names them")
	ErrLastOperator = errors.New("that is the only operator's token, and nobody could make another: add one first")
)

// AddHolder lets the holder of token use the API.
func (db *DB) AddHolder(ctx context.Context, token, name, role string) error {
	added, err := db.exec(ctx, "INSERT INTO operators (token_hash, name, role, created) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
		hashOf([]byte(token)), name, role, time.Now().Unix())
	if err == nil && added == 0 {
		return ErrNameTaken
	}
	return err
}

// RemoveHolder revokes a token, with its sessions.
func (db *DB) RemoveHolder(ctx context.Context, name string) error {
	return db.inTransaction(ctx, func(tx *transaction) {
		removed, operators := tx.exec("DELETE FROM operators WHERE name = ?", name), 0
		switch tx.scan("SELECT count(*) FROM operators WHERE role = 'operator'", &operators); {
		case tx.err != nil:
		case removed == 0:
			tx.err = ErrNoHolder
		case operators == 0:
			tx.err = ErrLastOperator
		}
	})
}

// Holders lists who has an API token.
func (db *DB) Holders(ctx context.Context) ([]api.Holder, error) {
	return db.holders(ctx, "ORDER BY name")
}

func (db *DB) holders(ctx context.Context, clauses string, args ...any) ([]api.Holder, error) {
	return list(ctx, db, func(rows *sql.Rows, h *api.Holder) error {
		var created int64
		err := rows.Scan(&h.Name, &h.Role, &created)
		if created > 0 {
			h.Created = time.Unix(created, 0).UTC()
		}
		return err
	}, "SELECT name, role, created FROM operators "+clauses, args...)
}

func first(holders []api.Holder, err error) (api.Holder, error) {
	if len(holders) == 0 || err != nil {
		return api.Holder{}, err
	}
	return holders[0], nil
}

// HolderOf returns the holder of an API token, who has no role if there is none.
func (db *DB) HolderOf(ctx context.Context, token string) (api.Holder, error) {
	return first(db.holders(ctx, "WHERE token_hash = ?", hashOf([]byte(token))))
}

// Lend makes secret stand in for the named holder's token.
func (db *DB) Lend(ctx context.Context, kind, secret, name string, lifetime time.Duration) error {
	return db.inTransaction(ctx, func(tx *transaction) {
		tx.exec("DELETE FROM sessions WHERE expires < ?", time.Now().Unix())
		tx.exec("INSERT INTO sessions SELECT ?, token_hash, ?, ? FROM operators WHERE name = ?", hashOf([]byte(secret)), kind, time.Now().Add(lifetime).Unix(), name)
	})
}

// Lender is HolderOf for a secret that Lend was given. It spends a ticket.
func (db *DB) Lender(ctx context.Context, kind, secret string) (api.Holder, error) {
	holder, err := first(db.holders(ctx, "JOIN sessions ON operator = token_hash WHERE secret_hash = ? AND kind = ? AND expires >= ?",
		hashOf([]byte(secret)), kind, time.Now().Unix()))
	if holder.Role != "" && kind == Ticket {
		if ended, err := db.EndLoan(ctx, secret); !ended {
			return api.Holder{}, err
		}
	}
	return holder, err
}

// EndLoan undoes Lend, and reports whether there was anything to undo.
func (db *DB) EndLoan(ctx context.Context, secret string) (bool, error) {
	ended, err := db.exec(ctx, "DELETE FROM sessions WHERE secret_hash = ?", hashOf([]byte(secret)))
	return ended > 0 && err == nil, err
}
