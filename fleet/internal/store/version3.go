package store

import (
	"database/sql"
	"encoding/hex"
	"regexp"

	"edged/internal/protocol"
	"edged/internal/protocol/enroll"
	"edged/ota"
)

// enrolmentDetail reads what version 2 wrote in the audit log when a device enrolled.
var enrolmentDetail = regexp.MustCompile(`^ID (\S+), with token ([0-9a-f]+)$`)

// fillVersion3 works out what version 2 did not record, from the devices' last reports and the audit log.
func fillVersion3(tx *transaction) {
	members := grantServedReleases(tx)
	tokens := map[string][]byte{} // those with uses left, by ID
	tx.each("SELECT secret_hash FROM tokens WHERE uses_left > 0", func(rows *sql.Rows) error {
		var hash []byte
		err := rows.Scan(&hash)
		tokens[hex.EncodeToString(hash[:min(len(hash), enroll.TokenIDBytes)])] = hash
		return err
	})

	var holders [][]any
	var removals [][]any
	logged := map[string]bool{}
	tx.each("SELECT subject, detail FROM audit WHERE action = 'device.enrolled' ORDER BY id DESC", func(rows *sql.Rows) error {
		var name, detail string
		err := rows.Scan(&name, &detail)
		found := enrolmentDetail.FindStringSubmatch(detail)
		if found == nil {
			return err
		}
		device := found[1]
		token := tokens[found[2]]
		logged[device] = true
		if !members[device] {
			removals = append(removals, []any{device, name, 1})
		} else if token != nil {
			holders = append(holders, []any{device, token})
		}
		return nil
	})
	// Version 1 had no audit log, so a device from then may hold any of the tokens.
	for device := range members {
		if logged[device] {
			continue
		}
		for _, token := range tokens {
			holders = append(holders, []any{device, token})
		}
	}
	tx.insert("INSERT INTO token_holders VALUES %s ON CONFLICT DO NOTHING", holders)
	tx.insert("INSERT INTO removals VALUES %s ON CONFLICT DO NOTHING", removals)
}

// grantServedReleases lets each device repair what it serves, wherever that came from. Its word is
// good enough this once, since until now it could fetch every release. It returns the devices' IDs.
func grantServedReleases(tx *transaction) map[string]bool {
	members := map[string]bool{}
	var grants []Grant
	tx.each("SELECT id, last_status FROM devices", func(rows *sql.Rows) error {
		var device string
		var report []byte
		err := rows.Scan(&device, &report)
		members[device] = true
		var status protocol.Status
		_ = protocol.Decode(report, &status) // a device that never reported serves nothing
		for _, m := range status.Models[:min(len(status.Models), protocol.MaxModels)] {
			grants = append(grants, Grant{device, ota.Release{Name: m.Name, Version: m.Version, Digest: m.Digest}})
		}
		return err
	})
	tx.saveEntitlements(Entitlements{Grants: grants})
	return members
}

func (tx *transaction) each(query string, scan func(*sql.Rows) error, args ...any) {
	if tx.err == nil {
		tx.err = each(tx.ctx, tx.sql, tx.db.spell(query), storable(args), scan)
	}
}
