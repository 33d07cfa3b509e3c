// Package devices knows who is in the fleet, who is online, and what each device last reported. It knows nothing of rollouts.
package devices

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

const (
	// A device is offline once it has missed this many reports, and a little more.
	missedReports = 3
	silenceGrace  = 5 * time.Second
	maxInterval   = 24 * time.Hour
	// A model counts as busy for this long after a request.
	busyLasts = 5 * time.Minute
)

// Device is one device at one moment. The registry replaces it and never changes it, so it is read without a lock.
type Device struct {
	store.Device
	Online bool
	// Reconnecting reports that the device is offline only since the controller's own absence, and has yet to be missed.
	Reconnecting bool
	// Stopped reports that the device is offline because edged was stopped in good order.
	Stopped bool

	traffic problem.Traffic
	// inferred is what the last report showed to be wrong, for a device that lists no problems itself.
	inferred []problem.Problem
	// clonedAt is when two copies of its identity were last known to be alive together.
	clonedAt time.Time
	// clonedSince is when they were first known to be.
	clonedSince time.Time
}

// WithReport returns the device as it is after a report.
func (d *Device) WithReport(status protocol.Status, now time.Time) *Device {
	next := *d
	next.Status = status
	next.LastSeen = now
	next.Online = true
	next.Reconnecting = false
	next.Stopped = false
	next.traffic = d.traffic.Next(d.Status.Models, status.Models, d.LastSeen, now)
	next.inferred = nil
	if status.Health == nil {
		next.inferred = next.inferProblems(d.inferred)
	}
	return &next
}

// Interval is the time between the device's reports.
func (d *Device) Interval() time.Duration {
	milliseconds := min(max(d.Status.IntervalMs, 0), maxInterval.Milliseconds())
	return time.Duration(milliseconds) * time.Millisecond
}

// Patience is how long the device may be silent before it counts as offline.
func (d *Device) Patience() time.Duration { return missedReports*d.Interval() + silenceGrace }

// IsBusy reports whether the model, or with no name any model, has had requests of late.
func (d *Device) IsBusy(model string, now time.Time) bool {
	for name, recent := range d.traffic {
		if (name == model || model == "") && now.Sub(recent.LastRequest) < max(busyLasts, d.Patience()) {
			return true
		}
	}
	return false
}

// RecentRequests counts the requests of about the last two minutes for the model, or with no name for the busiest one.
func (d *Device) RecentRequests(model string) float64 {
	var most float64
	for name, recent := range d.traffic {
		if name == model || model == "" {
			most = max(most, recent.Requests())
		}
	}
	return most
}

// Settings says what became of the fleet's settings on the device. It is empty before the first report.
func (d *Device) Settings() protocol.SettingsReport {
	if d.Status.Settings == nil {
		return protocol.SettingsReport{}
	}
	return *d.Status.Settings
}

// Fact returns a label of the device, or one of selector.Facts.
func (d *Device) Fact(key string) string {
	switch {
	case key == "name":
		return d.Name
	case key == "id":
		return d.ID
	case key == "board":
		return d.Status.Board
	case key == "gpu":
		return d.Status.GPU
	case key == "memory" && d.Status.MemoryTotalBytes > 0:
		return strconv.FormatUint(d.Status.MemoryTotalBytes, 10)
	case key == "arch":
		return d.Status.Arch
	case key == "edged":
		return d.Status.Version
	}
	return d.Labels[key]
}

// Class is the same for devices that should perform alike.
func (d *Device) Class() string {
	hardware := strings.Trim(d.Status.Board+", "+d.Status.GPU, ", ")
	return cmp.Or(hardware, d.Status.Arch, "unnamed boards")
}
