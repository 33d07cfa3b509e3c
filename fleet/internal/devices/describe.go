package devices

import (
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// emptyMap stands in for a nil one, which JSON would show as null. Nothing is ever put in it.
var emptyMap = map[string]string{}

// Describe returns the device as operators see it. Only the rollouts know its updates, and why it rejects its assignment if it does.
func (d *Device) Describe(updates []protocol.Update, problem string, now time.Time) api.Device {
	entry := api.Device{Name: d.Name, ID: d.ID, Online: d.Online, Report: d.Status.Report, Updates: updates, Problem: problem,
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
	entry.Alerts = d.alerts(entry, now)
	return entry
}
