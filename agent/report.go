package agent

import (
	"context"
	"runtime"
	"strings"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/worker"
	"edged/internal/disk"
	"edged/internal/protocol"
)

func (d *device) linkConfig() link.Config {
	return link.Config{
		StateDir: d.StateDir, Host: d, Meter: &d.meter, Changed: d.changed, Log: d.Log,
		Interval: func() time.Duration { return d.config().TelemetryInterval },
		Apply: func(given protocol.Settings) {
			d.heat.setLimit(given.LimitC)
			d.models.SetFleetPins(given.Pins)
		},
	}
}

// Report implements link.Host.
func (d *device) Report() protocol.Report {
	models := d.models.Models()
	s := d.describe(models)
	report := protocol.Report{TemperatureC: s.TemperatureC, MemoryUsedBytes: s.MemoryUsedBytes,
		MemoryTotalBytes: s.MemoryTotalBytes, Models: []protocol.ModelReport{}, Agent: d.agentReport(),
		Vitals: protocol.Vitals{Version: s.Version, Arch: runtime.GOARCH, LimitC: s.LimitC,
			Board: s.Board.Name, Throttled: s.Board.Throttled, PowerW: s.Board.PowerW}}
	for _, m := range models {
		report.Models = append(report.Models, m.Report())
		if m.Backend == worker.Vulkan {
			report.GPU = m.Device
		}
	}
	if space, err := disk.SpaceOf(d.StateDir); err == nil {
		report.DiskFreeBytes = space.FreeBytes
		report.DiskTotalBytes = space.TotalBytes
	}
	return report
}

// meterEvents copies the device's events into its samples.
func (d *device) meterEvents(ctx context.Context) {
	for e := range d.events.Follow(ctx, 0) {
		text := e.Message
		if !strings.Contains(text, e.Model) {
			text = e.Model + ": " + text
		}
		d.meter.Event(e.Kind, text)
	}
}
