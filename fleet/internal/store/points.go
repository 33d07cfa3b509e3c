package store

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"time"
)

// Point is an encoded sample, or several merged.
//
// The key puts time before the device, so that the whole fleet's new samples land on a few
// neighbouring pages. Reading one device then takes a look-up for each slot of time.
type Point struct {
	Tier   int
	Slot   int64
	Device string
	Data   []byte
}

// Span picks the points of one tier within inclusive ranges of slots and of device IDs.
type Span struct {
	Tier                    int
	FirstSlot, LastSlot     int64
	FirstDevice, LastDevice string
}

// Cursor is the number of the last sample stored from one run of a device.
type Cursor struct {
	Device, Run string
	Through     int64
}

func (db *DB) within(s Span) (condition string, args []any) {
	slots := "WITH RECURSIVE slots(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM slots WHERE n < ?) SELECT n FROM slots"
	condition = "slot IN (" + slots + ")"
	if db.postgres {
		condition = "slot = ANY (ARRAY (SELECT generate_series(?::bigint, ?::bigint)))"
	}
	return "tier = ? AND " + condition + " AND device BETWEEN ? AND ?", []any{s.Tier, s.FirstSlot, s.LastSlot, s.FirstDevice, s.LastDevice}
}

func (tx *transaction) addPoints(points []Point) {
	rows := make([][]any, len(points))
	for i, p := range points {
		rows[i] = []any{p.Tier, p.Slot, p.Device, rand.Int64N(1 << 47), p.Data}
	}
	tx.insert("INSERT INTO points VALUES %s", rows)
}

// AddPoints stores points and moves cursors in one step, so that no sample is stored twice.
func (db *DB) AddPoints(ctx context.Context, points []Point, cursors []Cursor) error {
	return db.transact(ctx, db.bulk, func(tx *transaction) {
		tx.addPoints(points)
		rows := make([][]any, len(cursors))
		for i, c := range cursors {
			rows[i] = []any{c.Device, c.Run, c.Through, time.Now().Unix()}
		}
		tx.insert("INSERT INTO cursors VALUES %s ON CONFLICT (device, run) DO UPDATE SET through = excluded.through, stored = excluded.stored", rows)
	})
}

// Through returns a run's cursor, which is 0 for an unknown run.
func (db *DB) Through(ctx context.Context, device, run string) (through int64, err error) {
	err = db.row(ctx, "SELECT coalesce(max(through), 0) FROM cursors WHERE device = ? AND run = ?", device, run).Scan(&through)
	return through, err
}

// PruneCursors forgets old runs. A device sends its runs in order, so each one's latest is kept for as long as it is enrolled.
func (db *DB) PruneCursors(ctx context.Context, before time.Time) error {
	return db.transact(ctx, db.bulk, func(tx *transaction) {
		tx.exec(`DELETE FROM cursors WHERE stored < ? AND (device NOT IN (SELECT id FROM devices)
			OR stored < (SELECT max(stored) FROM cursors AS own WHERE own.device = cursors.device))`, before.Unix())
	})
}

// Points reads a span, in no order.
func (db *DB) Points(ctx context.Context, s Span) ([]Point, error) {
	condition, args := db.within(s)
	return list(ctx, db, func(rows *sql.Rows, p *Point) error { return rows.Scan(&p.Tier, &p.Slot, &p.Device, &p.Data) },
		"SELECT tier, slot, device, data FROM points WHERE "+condition, args...)
}

// Slots returns the first and last slots in use in a tier. With none, the last is before the first.
func (db *DB) Slots(ctx context.Context, tier int) (first, last int64, err error) {
	err = db.row(ctx, "SELECT coalesce((SELECT min(slot) FROM points WHERE tier = ?), 0), coalesce((SELECT max(slot) FROM points WHERE tier = ?), -1)",
		tier, tier).Scan(&first, &last)
	return first, last, err
}

// DevicesIn returns the IDs on the first points of a slot, in order.
func (db *DB) DevicesIn(ctx context.Context, tier int, slot int64, limit int) ([]string, error) {
	return list(ctx, db, func(rows *sql.Rows, id *string) error { return rows.Scan(id) },
		"SELECT device FROM points WHERE tier = ? AND slot = ? ORDER BY device LIMIT ?", tier, slot, limit)
}

// ReplacePoints puts points in the place of a span, in one step.
func (db *DB) ReplacePoints(ctx context.Context, s Span, points []Point) error {
	return db.transact(ctx, db.bulk, func(tx *transaction) {
		condition, args := db.within(s)
		tx.exec("DELETE FROM points WHERE "+condition, args...)
		tx.addPoints(points)
	})
}
