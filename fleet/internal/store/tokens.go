package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrToken marks an enrolment token that admits nobody.
var ErrToken = errors.New("get a new one from 'edgectl token'")

// Secrets are long and random, so a plain hash protects them.
func hashOf(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return sum[:]
}

// AddOperator lets the holder of token use the API.
func (db *DB) AddOperator(ctx context.Context, token string) error {
	_, err := db.sql.ExecContext(ctx, "INSERT INTO operators VALUES (?)", hashOf([]byte(token)))
	return err
}

// IsOperator reports whether AddOperator was given token.
func (db *DB) IsOperator(ctx context.Context, token string) (known bool, err error) {
	err = db.sql.QueryRowContext(ctx, "SELECT count(*) FROM operators WHERE token_hash = ?", hashOf([]byte(token))).Scan(&known)
	return known, err
}

// AddToken records an enrolment token.
func (db *DB) AddToken(ctx context.Context, secret []byte, uses int, expires time.Time) error {
	_, err := db.sql.ExecContext(ctx, "INSERT INTO tokens VALUES (?, ?, ?)", hashOf(secret), uses, expires.Unix())
	return err
}

// CheckToken fails unless the token was issued here and, for a new device, can still be spent.
func (db *DB) CheckToken(ctx context.Context, secret []byte, newDevice bool) error {
	var usesLeft, expires int64
	err := db.sql.QueryRowContext(ctx, "SELECT uses_left, expires FROM tokens WHERE secret_hash = ?", hashOf(secret)).Scan(&usesLeft, &expires)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("the controller does not know this token: %w", ErrToken)
	case err != nil || !newDevice:
		return err
	case usesLeft < 1:
		return fmt.Errorf("the token is used up: %w, where --uses admits several devices", ErrToken)
	case time.Now().Unix() > expires:
		return fmt.Errorf("the token expired at %s: %w", time.Unix(expires, 0).UTC().Format(time.RFC3339), ErrToken)
	}
	return nil
}

// AddDevice spends one use of a token that CheckToken has passed.
func (db *DB) AddDevice(ctx context.Context, secret []byte, id, name string) error {
	return db.inTransaction(ctx, func(tx *sql.Tx) error {
		if _, err := tx.Exec("UPDATE tokens SET uses_left = uses_left - 1 WHERE secret_hash = ?", hashOf(secret)); err != nil {
			return err
		}
		_, err := tx.Exec("INSERT INTO devices (id, name, enrolled) VALUES (?, ?, ?)", id, name, time.Now().Unix())
		return err
	})
}

// Token is an enrolment token, without its secret.
type Token struct {
	Hash     []byte
	UsesLeft int
	Expires  time.Time
}

// Tokens lists the enrolment tokens, soonest to expire first.
func (db *DB) Tokens(ctx context.Context) (tokens []Token, err error) {
	err = db.each(ctx, "SELECT secret_hash, uses_left, expires FROM tokens ORDER BY expires, secret_hash", func(rows *sql.Rows) error {
		var token Token
		var expires int64
		err := rows.Scan(&token.Hash, &token.UsesLeft, &expires)
		token.Expires = time.Unix(expires, 0)
		tokens = append(tokens, token)
		return err
	})
	return tokens, err
}

// RevokeToken forgets the enrolment token with this hash.
func (db *DB) RevokeToken(ctx context.Context, hash []byte) error {
	_, err := db.sql.ExecContext(ctx, "DELETE FROM tokens WHERE secret_hash = ?", hash)
	return err
}
