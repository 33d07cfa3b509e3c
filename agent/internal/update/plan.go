package update

import (
	"cmp"
	"context"
	"slices"
	"time"

	"edged/internal/protocol"
	"edged/ota"
)

const forgottenRollback = "it was halted or rolled back, which the controller has forgotten, as after a restore: push it again to overrule that"

// Assign takes a verified assignment. A release that stays assigned keeps its state, so a repeat has no effect.
func (u *Updater) Assign(online context.Context, source ota.Source, assignment ota.Assignment) {
	for _, recall := range assignment.Recalls {
		if protocol.AgentArch(recall.Model) != "" && u.config.WithdrawBuild != nil {
			u.config.WithdrawBuild(recall.Digest)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ledger.Withdraw(assignment.Recalls, assignment.Releases)
	if online != u.online {
		for _, j := range u.jobs {
			j.due = time.Time{}
		}
		for _, f := range u.faults {
			f.repairDue = time.Time{}
		}
	}
	u.assignment = assignment
	u.online = online
	u.source = source
	u.replan()
	raise(u.wake)
	raise(u.wakeOverseer)
}

// plan is for after anything that may have changed which order the device goes by.
func (u *Updater) plan() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.replan()
}

// current reports whether a job is still wanted.
func (u *Updater) current(j *job) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Contains(u.jobs, j)
}

// replan needs u.mu. It brings the jobs into line with the assignment, and keeps those that still stand.
func (u *Updater) replan() {
	jobs := u.assignedJobs()
	for _, old := range u.jobs {
		i := slices.IndexFunc(jobs, func(j *job) bool { return j.Name == old.Name })
		switch {
		case u.undone(old):
		case i < 0 && old.local:
			jobs = append(jobs, old)
		case i >= 0 && u.outlasts(old, jobs[i]):
			jobs[i] = old
		case old.abandon != nil:
			old.abandon()
		}
	}
	if !slices.Equal(jobs, u.jobs) {
		u.changed()
	}
	u.jobs = jobs
}

// assignedJobs makes a job of each order in the assignment, unless the device goes by a later one.
func (u *Updater) assignedJobs() (jobs []*job) {
	var all []*job
	for _, a := range u.assignment.Releases {
		all = append(all, &job{Assigned: a, state: protocol.Fetching})
	}
	for _, name := range u.assignment.Remove {
		order := ota.Assigned{Release: ota.Release{Name: name}, Order: u.assignment.RemoveOrders[name]}
		if !slices.ContainsFunc(all, func(j *job) bool { return j.Name == name }) {
			all = append(all, &job{Assigned: order, remove: true})
		}
	}
	for _, j := range all {
		if u.ledger.Outranked(j.Name, u.rank(j), u.assignment.Recalls) && !u.ledger.GoesBy(j.Assigned) {
			continue
		}
		j.delay = u.delay(retryDelay)
		if failure, failed := u.ledger.Failed(j.Assigned); failed {
			j.state = protocol.Failed
			j.reason = failure.Reason
			j.rolledBack = failure.RolledBack
			j.gate = failure.Gate
		} else if u.ledger.Withdrawn(j.Assigned) {
			j.state, j.reason = protocol.Failed, forgottenRollback
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// rank places an order without a number by the assignment that it came in.
func (u *Updater) rank(j *job) int64 { return cmp.Or(j.Order, u.assignment.Sequence) }

// undone reports whether a job was finished, but the device no longer goes by its order.
func (u *Updater) undone(j *job) bool {
	_, failed := u.ledger.Failed(j.Assigned)
	order := j.Assigned
	if j.local {
		order.Order = 0 // a change of keys voids its number, and not the bundle
	}
	return j.state == protocol.Serving && !failed && !j.importing && protocol.AgentArch(j.Name) == "" && !u.ledger.GoesBy(order)
}

// outlasts reports whether a job goes on in place of the one that the assignment has for its model.
func (u *Updater) outlasts(old, assigned *job) bool {
	switch {
	case !old.local:
		return old.Assigned == assigned.Assigned
	case old.importing:
		return old.Order > u.rank(assigned) || old.Release == assigned.Release
	}
	// A bundle that failed stays in the status while there is nothing else to do.
	return old.state == protocol.Failed && old.Order > u.rank(assigned) && u.ledger.GoesBy(assigned.Assigned)
}
