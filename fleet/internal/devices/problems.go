package devices

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// clockTolerance is how far a device's clock may seem to differ from the controller's, as it does by a report's time in transit.
const clockTolerance = 5 * time.Second

// Standing is what only the rollouts know of a device.
type Standing struct {
	Updates []protocol.Update
	// Problem is why the device rejects its assignment, if it does.
	Problem string
	// DateOf returns when a rollout ended, or else began. It dates a refusal that the device does not.
	DateOf func(rollout int64) time.Time
}

// problems lists all that is wrong with the device, the gravest first, with what another problem hides.
func (d *Device) problems(standing Standing, now time.Time) []problem.Problem {
	all := d.presenceProblems(now)
	for _, p := range slices.Concat(d.reportedProblems(), rolloutProblems(standing)) {
		// A device that holds its current assignment may still have refused a stale copy of an earlier one.
		stale := p.Code == problem.Assignment && standing.Problem == ""
		if !stale && problem.Index(all, p) < 0 {
			all = append(all, p)
		}
	}
	for i := range all {
		all[i].Since = all[i].Since.UTC().Truncate(time.Second)
	}
	problem.Sort(all)
	return all
}

func (d *Device) presenceProblems(now time.Time) (found []problem.Problem) {
	if d.cloned(now) {
		found = append(found, d.cloneProblem())
	}
	switch {
	case d.LastSeen.IsZero():
		found = append(found, since(d.Enrolled, problem.New(problem.Unseen, "", "the device is enrolled, but has never connected")))
	case !d.Online:
		found = append(found, since(d.LastSeen, problem.New(problem.Offline, "", "the device has stopped reporting")))
	}
	return found
}

func (d *Device) cloneProblem() problem.Problem {
	p := problem.New(problem.Clone, "", "several devices share this identity, as after copying a card")
	p.Remedy += fmt.Sprintf("; if a copy is not yours, run 'edgectl remove %q' and do that on yours", d.Name)
	return since(d.clonedSince, p)
}

// rolloutProblems lasts beyond the device's own list, which forgets a release once that is no longer assigned.
func rolloutProblems(standing Standing) (found []problem.Problem) {
	for _, u := range standing.Updates {
		for _, p := range problem.InUpdates([]protocol.Update{u}) {
			found = append(found, since(standing.DateOf(u.Rollout), p))
		}
		if u.Reason == api.KeptReason {
			kept := problem.New(problem.Withdrawn, u.Model, "%s %s was withdrawn, and still serves because the device has no other release of it", u.Model, u.Version)
			found = append(found, since(standing.DateOf(u.Rollout), kept))
		}
	}
	return found
}

// reportedProblems are those in the device's last report, dated by the controller's clock.
func (d *Device) reportedProblems() []problem.Problem {
	if d.Status.Health == nil {
		return d.inferProblems(d.inferred)
	}
	list := slices.Clone(d.Status.Health)
	for i := range list {
		p := &list[i]
		if kind, known := problem.KindOf(p.Code); known {
			p.Title = kind.Title
			p.Severity = kind.Severity
			p.Remedy = cmp.Or(p.Remedy, kind.Remedy)
		}
		age := max(time.UnixMilli(d.Status.TimeMs).Sub(p.Since), 0)
		if began := d.LastSeen.Add(-age); began.Sub(p.Since).Abs() > clockTolerance {
			p.Since = began
		}
	}
	return list
}

// inferProblems judges a device that keeps no list by its last report. A problem that was already among the earlier ones keeps its start.
func (d *Device) inferProblems(earlier []problem.Problem) []problem.Problem {
	found := problem.InReport(d.Status.Report, d.traffic)
	if d.Status.Problem != "" {
		found = append(found, problem.New(problem.Assignment, "", "%s", d.Status.Problem))
	}
	for i, p := range found {
		found[i].Since = d.LastSeen
		if j := problem.Index(earlier, p); j >= 0 {
			found[i].Since = earlier[j].Since
		}
	}
	return found
}

func since(began time.Time, p problem.Problem) problem.Problem {
	p.Since = began
	return p
}

// alertsOf takes a sorted list.
func alertsOf(list []problem.Problem) []api.Alert {
	alerts := []api.Alert{}
	for _, p := range list {
		repeat := len(alerts) > 0 && alerts[len(alerts)-1].Code == p.Code
		if p.Severity != client.SeverityNote && !repeat {
			alerts = append(alerts, api.Alert{Code: p.Code, Severe: p.Severity == client.SeverityError, Text: p.Text})
		}
	}
	return alerts
}
