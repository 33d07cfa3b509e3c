package store

import (
	"context"
	"database/sql"
	"time"

	"edged/internal/wire"
)

// Device is an enrolled device and its last report.
type Device struct {
	ID, Name string
	LastSeen time.Time // zero before the first report
	Status   wire.Status
}

// Rollout is one push of a release.
type Rollout struct {
	ID                     int64
	Model, Version, Digest string
	State                  string
	Canary                 string // a device's ID
	Reason                 string
}

// Failure records that a device has given up on a rollout.
type Failure struct {
	Device  string
	Rollout int64
	Reason  string
}

// Records is the whole fleet, or a set of changes to it.
type Records struct {
	Devices  []Device
	Rollouts []Rollout // oldest first
	Failures []Failure
}

// Load reads the whole fleet.
func (db *DB) Load(ctx context.Context) (all Records, err error) {
	if err := db.each(ctx, "SELECT id, name, last_seen_ms, last_status FROM devices", func(rows *sql.Rows) error {
		var d Device
		var seen int64
		var status []byte
		if err := rows.Scan(&d.ID, &d.Name, &seen, &status); err != nil {
			return err
		}
		if wire.Decode(status, &d.Status) == nil { // otherwise the next report fills it in
			d.LastSeen = time.UnixMilli(seen)
		}
		all.Devices = append(all.Devices, d)
		return nil
	}); err != nil {
		return all, err
	}
	if err := db.each(ctx, "SELECT id, model, version, digest, state, canary, reason FROM rollouts ORDER BY id", func(rows *sql.Rows) error {
		var r Rollout
		err := rows.Scan(&r.ID, &r.Model, &r.Version, &r.Digest, &r.State, &r.Canary, &r.Reason)
		all.Rollouts = append(all.Rollouts, r)
		return err
	}); err != nil {
		return all, err
	}
	err = db.each(ctx, "SELECT device, rollout, reason FROM failures", func(rows *sql.Rows) error {
		var f Failure
		err := rows.Scan(&f.Device, &f.Rollout, &f.Reason)
		all.Failures = append(all.Failures, f)
		return err
	})
	return all, err
}

// Save writes all of the changes or none. Those to a removed device are dropped.
func (db *DB) Save(ctx context.Context, changes Records) error {
	return db.inTransaction(ctx, func(tx *sql.Tx) error {
		for _, d := range changes.Devices {
			status, err := wire.Encode(d.Status)
			if err != nil {
				continue // one oversized report must not hold back the others
			}
			if _, err := tx.Exec("UPDATE devices SET last_seen_ms = ?, last_status = ? WHERE id = ?", d.LastSeen.UnixMilli(), status, d.ID); err != nil {
				return err
			}
		}
		for _, r := range changes.Rollouts {
			if _, err := tx.Exec(`INSERT INTO rollouts VALUES (?, ?, ?, ?, ?, ?, ?)
				ON CONFLICT (id) DO UPDATE SET state = excluded.state, canary = excluded.canary, reason = excluded.reason`,
				r.ID, r.Model, r.Version, r.Digest, r.State, r.Canary, r.Reason); err != nil {
				return err
			}
		}
		for _, f := range changes.Failures {
			if _, err := tx.Exec("INSERT INTO failures SELECT id, ?, ? FROM devices WHERE id = ? ON CONFLICT DO NOTHING", f.Rollout, f.Reason, f.Device); err != nil {
				return err
			}
		}
		return nil
	})
}

// RemoveDevice forgets a device.
func (db *DB) RemoveDevice(ctx context.Context, id string) error {
	_, err := db.sql.ExecContext(ctx, "DELETE FROM devices WHERE id = ?", id)
	return err
}
