package rollout

import (
	"cmp"
	"slices"

	"edged/fleet/internal/store"
)

// Rows names rows of the database. State.Records gives what they should hold.
type Rows struct {
	rollouts []int64
	members  []deviceRow
	failures []deviceRow
}

type deviceRow struct {
	rollout int64
	device  string
}

// Union returns the rows of both, in order and each once.
func (r Rows) Union(other Rows) Rows {
	return Rows{
		rollouts: union(r.rollouts, other.rollouts, cmp.Compare),
		members:  union(r.members, other.members, compareRows),
		failures: union(r.failures, other.failures, compareRows),
	}
}

func union[T comparable](a, b []T, compare func(T, T) int) []T {
	both := slices.Concat(a, b)
	slices.SortFunc(both, compare)
	return slices.Compact(both)
}

func compareRows(a, b deviceRow) int {
	return cmp.Or(cmp.Compare(a.rollout, b.rollout), cmp.Compare(a.device, b.device))
}

// Records returns the changes that make these rows of the database agree with s, whatever they hold now.
func (s State) Records(rows Rows) store.Records {
	var records store.Records
	for _, id := range rows.rollouts {
		if ro := s.get(id); ro != nil {
			records.Rollouts = append(records.Rollouts, ro.Rollout)
		} else {
			records.Unstarted = append(records.Unstarted, id)
		}
	}
	for _, row := range rows.members {
		records.Members = append(records.Members, s.memberRecord(row))
	}
	for _, row := range rows.failures {
		reason, failed := s.get(row.rollout).failures[row.device]
		if failed {
			records.Failures = append(records.Failures, store.Failure{Device: row.device, Rollout: row.rollout, Reason: reason})
		}
	}
	return records
}

func (s State) memberRecord(row deviceRow) store.Member {
	if ro := s.get(row.rollout); ro != nil {
		if m, isMember := ro.members[row.device]; isMember {
			return m
		}
	}
	return store.Member{Rollout: row.rollout, Device: row.device, Wave: store.NoWave}
}
