package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"edged/internal/protocol/enroll"
)

// ErrToken marks an enrolment token that admits nobody.
var ErrToken = errors.New("get a new one from 'edgectl token'")

var errUsedUp = fmt.Errorf("the token is used up: %w, where --uses admits several devices", ErrToken)

// Token is an enrolment token, without its secret.
type Token struct {
	Hash     []byte
	UsesLeft int
	Expires  time.Time
}

// Secrets are long and random, so a plain hash protects them.
func hashOf(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return sum[:]
}

// AddToken records an enrolment token.
func (db *DB) AddToken(ctx context.Context, secret []byte, uses int, expires time.Time) error {
	_, err := db.exec(ctx, "INSERT INTO tokens VALUES (?, ?, ?, "+latestRemoval+", 0)", hashOf(secret), uses, expires.Unix())
	return err
}

// CheckToken fails unless the token was issued here and, for a device that is not a member, can still admit it.
// Of a member, it records that it holds the token.
func (db *DB) CheckToken(ctx context.Context, secret []byte, device string) error {
	var usesLeft, expires int64
	var closed, isMember, removedSince bool
	err := db.row(ctx, `SELECT uses_left, expires, closed > 0, EXISTS (SELECT 1 FROM devices WHERE id = ?),
		EXISTS (SELECT 1 FROM removals WHERE device = ? AND serial > after_removal) FROM tokens WHERE secret_hash = ?`,
		device, device, hashOf(secret)).Scan(&usesLeft, &expires, &closed, &isMember, &removedSince)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("the controller does not know this token: %w", ErrToken)
	case err != nil:
		return err
	case isMember:
		_, err := db.exec(ctx, addTokenHolder, device, hashOf(secret))
		return err
	case removedSince:
		return fmt.Errorf("this device was removed from the fleet, and the token is from before that: %w", ErrToken)
	case closed:
		return fmt.Errorf("the token was closed when a device that had used it was removed: %w", ErrToken)
	case usesLeft < 1:
		return errUsedUp
	case time.Now().Unix() > expires:
		return fmt.Errorf("the token expired at %s: %w", time.Unix(expires, 0).UTC().Format(time.RFC3339), ErrToken)
	}
	return nil
}

const addTokenHolder = "INSERT INTO token_holders VALUES (?, ?) ON CONFLICT DO NOTHING"

// AddDevice spends one use of a token that CheckToken has passed.
func (db *DB) AddDevice(ctx context.Context, secret []byte, id, name string) error {
	return db.inTransaction(ctx, func(tx *transaction) {
		if tx.exec("UPDATE tokens SET uses_left = uses_left - 1 WHERE secret_hash = ? AND uses_left > 0", hashOf(secret)) == 0 && tx.err == nil {
			tx.err = errUsedUp
		}
		tx.exec("INSERT INTO devices (id, name, enrolled) VALUES (?, ?, ?)", id, name, time.Now().Unix())
		tx.exec(addTokenHolder, id, hashOf(secret))
		tx.audit(Entry{Actor: "device", Action: "device.enrolled", Subject: name, Detail: fmt.Sprintf("ID %s, with token %.*x", id, enroll.TokenIDBytes, hashOf(secret))})
	})
}

// Tokens lists the enrolment tokens, soonest to expire first.
func (db *DB) Tokens(ctx context.Context) ([]Token, error) {
	return list(ctx, db, scanToken, "SELECT secret_hash, uses_left, expires FROM tokens ORDER BY expires, secret_hash")
}

func scanToken(rows *sql.Rows, token *Token) error {
	var expires int64
	err := rows.Scan(&token.Hash, &token.UsesLeft, &expires)
	token.Expires = time.Unix(expires, 0)
	return err
}

// RevokeToken forgets the enrolment token with this hash.
func (db *DB) RevokeToken(ctx context.Context, hash []byte) error {
	_, err := db.exec(ctx, "DELETE FROM tokens WHERE secret_hash = ?", hash)
	return err
}
