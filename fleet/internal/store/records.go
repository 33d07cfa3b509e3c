package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// Device is an enrolled device and its last report.
type Device struct {
	ID, Name string
	Enrolled time.Time
	Labels   map[string]string // replaced whole, never changed in place
	LastSeen time.Time         // zero before the first report
	Status   protocol.Status
}

// Rollout is one change on its way through the fleet.
type Rollout struct {
	ID                     int64
	Model, Version, Digest string // for a setting, its key and value
	State, Reason          string
	Course
}

// Course is a rollout's plan and how far it has come. It is stored as JSON.
type Course struct {
	Kind string `json:"kind"`
	api.Plan
	MemoryBytes int64     `json:"memory_bytes,omitempty"` // that the release needs at least
	DiskBytes   int64     `json:"disk_bytes,omitempty"`   // likewise
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	Done        bool      `json:"done,omitempty"`     // the last wave has passed
	Retrying    bool      `json:"retrying,omitempty"` // it halted on refusals, which may be mended

	// The numbers of its order when it started and when it was last asked for, and of its halt or rollback.
	FirstOrder  int64 `json:"first_order,omitempty"`
	Order       int64 `json:"order,omitempty"`
	WithdrawnAt int64 `json:"withdrawn_at,omitempty"`

	Wave      int          `json:"wave"` // from 0
	WaveBegan time.Time    `json:"wave_began,omitzero"`
	SoakBegan time.Time    `json:"soak_began,omitzero"`
	Resumed   time.Time    `json:"resumed,omitzero"`
	Vanished  int          `json:"vanished,omitempty"` // canaries of this wave that went offline while fetching
	Verdict   *api.Verdict `json:"trial,omitempty"`    // the gates' latest findings

	// EndsEarly says that the operator left the soak out. It then begins with traffic, and ends with enough evidence.
	EndsEarly bool `json:"soak_ends_early,omitempty"`
	// Widened counts the devices that this wave has taken beyond its size, since its own showed too little.
	Widened int `json:"widened,omitempty"`
	// PassedGates lists the gates that have passed a wave.
	PassedGates []string `json:"passed_gates,omitempty"`
	// WrongAnswers lists, by ID, the devices that failed the release for its answers.
	WrongAnswers []string `json:"wrong_answers,omitempty"`
	HaltedBy     string   `json:"halted_by,omitempty"` // a gate
	Accepts      int64    `json:"accepts,omitempty"`   // the halted rollout that it takes on again
}

// NoWave is the wave of a Member that is to be deleted.
const NoWave = -1

// Member is a device that a wave has taken in.
type Member struct {
	Rollout int64
	Device  string
	Wave    int       // from 0, or NoWave
	Since   time.Time // when it was first seen serving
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
	// Unstarted lists, by ID, rollouts whose start failed. They are deleted, in case it was stored all the same.
	Unstarted []int64
	Members   []Member
	Failures  []Failure
	Audit     []api.Entry // not loaded
	Entitlements
}

// Empty reports whether there is nothing to save.
func (r Records) Empty() bool {
	return len(r.Devices)+len(r.Rollouts)+len(r.Unstarted)+len(r.Members)+len(r.Failures)+len(r.Audit)+len(r.Admissions)+len(r.Grants) == 0
}

// Load reads the whole fleet.
func (db *DB) Load(ctx context.Context) (all Records, err error) {
	var errs [5]error
	all.Devices, errs[0] = list(ctx, db, scanDevice, "SELECT id, name, enrolled, labels, last_seen_ms, last_status FROM devices")
	all.Rollouts, errs[1] = list(ctx, db, func(rows *sql.Rows, r *Rollout) error {
		var course []byte
		if err := rows.Scan(&r.ID, &r.Model, &r.Version, &r.Digest, &r.State, &r.Reason, &course); err != nil {
			return err
		}
		return json.Unmarshal(course, &r.Course)
	}, "SELECT id, model, version, digest, state, reason, course FROM rollouts ORDER BY id")
	all.Members, errs[2] = list(ctx, db, func(rows *sql.Rows, m *Member) error {
		var since int64
		err := rows.Scan(&m.Rollout, &m.Device, &m.Wave, &since)
		if since > 0 {
			m.Since = time.UnixMilli(since)
		}
		return err
	}, "SELECT rollout, device, wave, since_ms FROM members")
	all.Failures, errs[3] = list(ctx, db, func(rows *sql.Rows, f *Failure) error { return rows.Scan(&f.Device, &f.Rollout, &f.Reason) },
		"SELECT device, rollout, reason FROM failures")
	all.Entitlements, errs[4] = db.loadEntitlements(ctx)
	return all, errors.Join(errs[:]...)
}

func scanDevice(rows *sql.Rows, d *Device) error {
	var enrolled, seen int64
	var labels, status []byte
	if err := rows.Scan(&d.ID, &d.Name, &enrolled, &labels, &seen, &status); err != nil {
		return err
	}
	d.Enrolled = time.Unix(enrolled, 0)
	if protocol.Decode(status, &d.Status) == nil { // otherwise the next report fills it in
		d.LastSeen = time.UnixMilli(seen)
		d.Status.Bound() // version 2 stored reports as they came
	}
	return json.Unmarshal(labels, &d.Labels)
}

// Save writes all of the changes or none. Of a device it writes the report. Changes to a removed device are dropped.
func (db *DB) Save(ctx context.Context, changes Records) error {
	return db.inTransaction(ctx, func(tx *transaction) {
		for _, d := range changes.Devices {
			if status, err := protocol.Encode(d.Status); err == nil { // one oversized report must not hold back the others
				tx.exec("UPDATE devices SET last_seen_ms = ?, last_status = ? WHERE id = ?", d.LastSeen.UnixMilli(), status, d.ID)
			}
		}
		for _, r := range changes.Rollouts {
			tx.exec(`INSERT INTO rollouts (id, model, version, digest, state, reason, course) VALUES (?, ?, ?, ?, ?, ?, ?)
				ON CONFLICT (id) DO UPDATE SET model = excluded.model, version = excluded.version, digest = excluded.digest,
				state = excluded.state, reason = excluded.reason, course = excluded.course`,
				r.ID, r.Model, r.Version, r.Digest, r.State, r.Reason, tx.json(r.Course))
		}
		for _, m := range changes.Members {
			if m.Wave == NoWave {
				tx.exec("DELETE FROM members WHERE rollout = ? AND device = ?", m.Rollout, m.Device)
				continue
			}
			tx.exec(`INSERT INTO members SELECT ?, id, ?, ? FROM devices WHERE id = ?
				ON CONFLICT (rollout, device) DO UPDATE SET wave = excluded.wave, since_ms = excluded.since_ms`,
				m.Rollout, m.Wave, max(m.Since.UnixMilli(), 0), m.Device)
		}
		for _, id := range changes.Unstarted {
			tx.exec("DELETE FROM rollouts WHERE id = ?", id)
		}
		for _, f := range changes.Failures {
			tx.exec("INSERT INTO failures SELECT id, ?, ? FROM devices WHERE id = ? ON CONFLICT DO NOTHING", f.Rollout, f.Reason, f.Device)
		}
		tx.saveEntitlements(changes.Entitlements)
		for _, entry := range changes.Audit {
			tx.audit(entry)
		}
	})
}

func (tx *transaction) json(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		tx.err = err
	}
	return string(data)
}

// SetLabels replaces the labels of some devices, by ID.
func (db *DB) SetLabels(ctx context.Context, labels map[string]map[string]string) error {
	return db.inTransaction(ctx, func(tx *transaction) {
		for id, own := range labels {
			tx.exec("UPDATE devices SET labels = ? WHERE id = ?", tx.json(own), id)
		}
	})
}

// IsDevice reports whether a device with this ID is enrolled.
func (db *DB) IsDevice(ctx context.Context, id string) (enrolled bool, err error) {
	err = db.row(ctx, "SELECT count(*) > 0 FROM devices WHERE id = ?", id).Scan(&enrolled)
	return enrolled, err
}
