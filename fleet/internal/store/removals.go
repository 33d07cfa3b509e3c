package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol/enroll"
)

// Removals are numbered, and each token notes the latest number when it is made.
// That says which came first, whatever the clock did.
const latestRemoval = "(SELECT coalesce(max(serial), 0) FROM removals)"

// RemoveDevice forgets a device, and bars it from the tokens that exist now. Its samples expire in their own time.
// It could come back under a new key with a token that it has used, so those are closed too, unless keepTokens is set.
func (db *DB) RemoveDevice(ctx context.Context, id string, keepTokens bool) (api.Removal, error) {
	var removal api.Removal
	err := db.inTransaction(ctx, func(tx *transaction) { removal = tx.removeDevice(id, keepTokens) })
	return removal, err
}

func (tx *transaction) removeDevice(id string, keepTokens bool) api.Removal {
	removal := api.Removal{ID: id, Tokens: []api.Token{}, TokensClosed: !keepTokens}
	const held = "uses_left > 0 AND secret_hash IN (SELECT token FROM token_holders WHERE device = ?)"
	tx.each("SELECT secret_hash, uses_left, expires FROM tokens WHERE "+held+" ORDER BY secret_hash", func(rows *sql.Rows) error {
		var token Token
		err := scanToken(rows, &token)
		if time.Now().Before(token.Expires) {
			removal.Tokens = append(removal.Tokens, token.Describe())
		}
		return err
	}, id)
	if !keepTokens {
		tx.exec("UPDATE tokens SET uses_left = 0, closed = 1 WHERE "+held, id)
	}
	tx.exec("INSERT INTO removals SELECT id, name, "+latestRemoval+` + 1 FROM devices WHERE id = ?
		ON CONFLICT (device) DO UPDATE SET name = excluded.name, serial = excluded.serial`, id)
	tx.exec("DELETE FROM devices WHERE id = ?", id)
	return removal
}

// Describe leaves the token's hash out, but for the start that is its ID.
func (t Token) Describe() api.Token {
	return api.Token{ID: fmt.Sprintf("%.*x", enroll.TokenIDBytes, t.Hash), UsesLeft: t.UsesLeft, Expires: t.Expires.UTC()}
}

// Removed is a device that was removed and has not enrolled again.
type Removed struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Serial int64  `json:"serial"`
}

// RemovedDevices lists them, earliest first.
func (db *DB) RemovedDevices(ctx context.Context) ([]Removed, error) {
	return list(ctx, db, func(rows *sql.Rows, r *Removed) error { return rows.Scan(&r.ID, &r.Name, &r.Serial) },
		"SELECT device, name, serial FROM removals WHERE device NOT IN (SELECT id FROM devices) ORDER BY serial, device")
}
