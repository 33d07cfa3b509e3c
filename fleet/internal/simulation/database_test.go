package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/store"
)

type deviceRollout struct {
	device  string
	rollout int64
}

// database keeps the fleet's records in memory, since SQLite would take most of a seed's time.
type database struct {
	coordinator.Database // devices neither enrol nor leave

	devices    map[string]store.Device
	rollouts   map[int64]store.Rollout
	members    map[deviceRollout]store.Member
	failures   []store.Failure
	admissions map[string]store.Admission
	grants     []store.Grant
}

func newDatabase() *database {
	return &database{devices: map[string]store.Device{}, rollouts: map[int64]store.Rollout{},
		members: map[deviceRollout]store.Member{}, admissions: map[string]store.Admission{}}
}

func (db *database) clone() *database {
	return &database{devices: maps.Clone(db.devices), rollouts: maps.Clone(db.rollouts), members: maps.Clone(db.members),
		failures: slices.Clone(db.failures), admissions: maps.Clone(db.admissions), grants: slices.Clone(db.grants)}
}

func (db *database) Load(context.Context) (all store.Records, err error) {
	all.Devices = slices.SortedFunc(maps.Values(db.devices), func(a, b store.Device) int { return cmp.Compare(a.ID, b.ID) })
	all.Rollouts = slices.SortedFunc(maps.Values(db.rollouts), func(a, b store.Rollout) int { return cmp.Compare(a.ID, b.ID) })
	all.Members = slices.Collect(maps.Values(db.members))
	all.Failures = db.failures
	all.Admissions = slices.Collect(maps.Values(db.admissions))
	all.Grants = db.grants
	return all, nil
}

func (db *database) Save(_ context.Context, changes store.Records) error {
	for _, d := range changes.Devices {
		stored := db.devices[d.ID]
		stored.LastSeen = d.LastSeen
		stored.Status = d.Status
		db.devices[d.ID] = stored
	}
	for _, r := range changes.Rollouts {
		db.rollouts[r.ID] = r
	}
	for _, m := range changes.Members {
		key := deviceRollout{m.Device, m.Rollout}
		db.members[key] = m
		if m.Wave == store.NoWave {
			delete(db.members, key)
		}
	}
	for _, a := range changes.Admissions {
		db.admissions[a.Device] = a
	}
	db.failures = append(db.failures, changes.Failures...)
	db.grants = append(db.grants, changes.Grants...)
	return nil
}

func (db *database) SetLabels(_ context.Context, labels map[string]map[string]string) error {
	for id, own := range labels {
		d := db.devices[id]
		d.Labels = own
		db.devices[id] = d
	}
	return nil
}

// shift moves every stored time. To the coordinator, which reads the simulation's own clock, that is its clock moving the other way.
func (db *database) shift(by time.Duration) {
	move := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	for id, d := range db.devices {
		move(&d.LastSeen)
		db.devices[id] = d
	}
	for id, r := range db.rollouts {
		move(&r.Started, &r.Ended, &r.WaveBegan, &r.SoakBegan, &r.Resumed)
		db.rollouts[id] = r
	}
	for key, m := range db.members {
		move(&m.Since)
		db.members[key] = m
	}
}
