package devices

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/human"
	"edged/internal/protocol"
)

const (
	lowDiskBytes     = 256 << 20
	lowMemoryPercent = 5
)

// alerts follows the order of api.AlertCodes. Being offline hides what an old report said of heat and load.
func (d *Device) alerts(entry api.Device, now time.Time) []api.Alert {
	alerts := []api.Alert{}
	add := func(code string, severe bool, format string, args ...any) {
		alerts = append(alerts, api.Alert{Code: code, Severe: severe, Text: fmt.Sprintf(format, args...)})
	}
	if d.cloned(now) {
		add("clone", true, "%s", d.cloneAlert())
	}
	if i := slices.IndexFunc(entry.Updates, func(u protocol.Update) bool { return u.State == protocol.Refused || u.State == protocol.Failed }); i >= 0 {
		u := entry.Updates[i]
		add("update", true, "%s %s: %s", strings.TrimSpace(u.Model+" "+u.Version), u.State, u.Reason)
	}
	if i := slices.IndexFunc(entry.Updates, func(u protocol.Update) bool { return u.Reason == api.KeptReason }); i >= 0 && len(alerts) == 0 {
		add("update", true, "%s %s was withdrawn, but %s", entry.Updates[i].Model, entry.Updates[i].Version, api.KeptReason)
	}
	if entry.Problem != "" {
		add("assignment", true, "Rejects its assignment: %s", entry.Problem)
	}
	if d.LastSeen.IsZero() {
		add("unseen", false, "Enrolled, but has never connected")
	} else if !d.Online {
		add("offline", true, "Offline")
	}
	if !d.Online {
		return alerts
	}
	s := d.Status
	if s.Throttled {
		add("throttled", true, "The board is throttling")
	}
	if s.TemperatureC != nil && s.LimitC != nil && *s.TemperatureC >= *s.LimitC {
		add("hot", true, "Over its limit of %.0f °C", *s.LimitC)
	}
	if i := slices.IndexFunc(s.Models, func(m protocol.ModelReport) bool { return d.activity[m.Name].failing() }); i >= 0 {
		add("errors", true, "Requests to %s are failing", s.Models[i].Name)
	}
	if i := slices.IndexFunc(s.Models, func(m protocol.ModelReport) bool { return m.Fallback }); i >= 0 {
		add("fallback", false, "%s stepped down to %s", s.Models[i].Name, s.Models[i].Variant)
	}
	if s.DiskTotalBytes > 0 && s.DiskFreeBytes < lowDiskBytes {
		add("disk", false, "Only %s of disk is free", human.Bytes(s.DiskFreeBytes))
	}
	if s.MemoryTotalBytes > 0 && s.MemoryUsedBytes > s.MemoryTotalBytes/100*(100-lowMemoryPercent) {
		add("memory", false, "Under %d%% of memory is free", lowMemoryPercent)
	}
	return alerts
}
