package devices

import (
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// emptyMap stands in for a nil one, which JSON would show as null. Nothing is ever put in it.
var emptyMap = map[string]string{}

// Describe returns the device as operators see it.
func (d *Device) Describe(standing Standing, now time.Time) api.Device {
	entry := api.Device{Name: d.Name, ID: d.ID, Online: d.Online, Reconnecting: d.Reconnecting, Report: d.Status.Report, Updates: standing.Updates, Problem: standing.Problem,
		Labels: d.Labels, Settings: d.Settings().Applied, Spool: d.Status.Spool}
	if entry.Models == nil {
		entry.Models = []protocol.ModelReport{}
	}
	if entry.Labels == nil {
		entry.Labels = emptyMap
	}
	if entry.Settings == nil {
		entry.Settings = emptyMap
	}
	if !d.LastSeen.IsZero() {
		entry.LastSeen = new(d.LastSeen.UTC().Truncate(time.Second))
	}
	problems := d.problems(standing, now)
	entry.Health = problem.Visible(problems)
	if d.Reconnecting { // being offline has still hidden the readings that are stale
		entry.Health = slices.DeleteFunc(entry.Health, func(p problem.Problem) bool { return p.Code == problem.Offline })
	}
	if d.Online {
		entry.Alerts = alertsOf(problems)
	} else {
		entry.Alerts = alertsOf(entry.Health)
	}
	return entry
}
