package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"

	"edged/ota"
)

// EveryDevice stands for the device of a Grant that is for the whole fleet.
const EveryDevice = ""

// Grant lets a device fetch a release that no rollout gave it, such as a bundle's.
type Grant struct {
	Device string
	ota.Release
}

// Admission lists the rollouts of releases that a device has ever been assigned.
type Admission struct {
	Device   string
	Rollouts RolloutSet
}

// RolloutSet holds rising IDs as varints of their differences. Every device has one, and each ID takes about a byte.
type RolloutSet []byte

// IDs returns the set's members, lowest first.
func (s RolloutSet) IDs() []int64 {
	var ids []int64
	var id int64
	for {
		step, size := binary.Varint(s)
		if size <= 0 {
			return ids
		}
		id += step
		ids = append(ids, id)
		s = s[size:]
	}
}

// With returns a new set that also holds id.
func (s RolloutSet) With(id int64) RolloutSet {
	ids := append(s.IDs(), id)
	slices.Sort(ids)
	var set RolloutSet
	var last int64
	for _, id := range slices.Compact(ids) {
		set = binary.AppendVarint(set, id-last)
		last = id
	}
	return set
}

// Entitlements records which releases devices may fetch, beyond those that rollouts offer them now.
type Entitlements struct {
	Admissions []Admission
	Grants     []Grant
}

func (db *DB) loadEntitlements(ctx context.Context) (Entitlements, error) {
	admissions, err := list(ctx, db, func(rows *sql.Rows, a *Admission) error {
		return rows.Scan(&a.Device, (*[]byte)(&a.Rollouts))
	}, "SELECT device, rollouts FROM admissions ORDER BY device")
	if err != nil {
		return Entitlements{}, err
	}
	grants, err := list(ctx, db, func(rows *sql.Rows, g *Grant) error {
		return rows.Scan(&g.Device, &g.Name, &g.Version, &g.Digest)
	}, "SELECT device, model, version, digest FROM grants ORDER BY device, digest")
	return Entitlements{admissions, grants}, err
}

func (tx *transaction) saveEntitlements(e Entitlements) {
	latest := map[string]RolloutSet{} // PostgreSQL lets one statement change a row only once
	for _, a := range e.Admissions {
		latest[a.Device] = a.Rollouts
	}
	var admissions [][]any
	for device, rollouts := range latest {
		admissions = append(admissions, []any{device, []byte(rollouts)})
	}
	tx.insert("INSERT INTO admissions VALUES %s ON CONFLICT (device) DO UPDATE SET rollouts = excluded.rollouts", admissions)
	var grants [][]any
	for _, g := range e.Grants {
		grants = append(grants, []any{g.Device, g.Name, g.Version, g.Digest})
	}
	tx.insert("INSERT INTO grants VALUES %s ON CONFLICT DO NOTHING", grants)
}
