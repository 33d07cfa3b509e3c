package agent

import (
	"context"
	"runtime"
	"strings"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/client"
	"edged/internal/protocol"
)

func (d *device) linkConfig() link.Config {
	return link.Config{
		StateDir: d.StateDir, Host: d, Meter: &d.meter, Changed: d.changed, Problems: d.problems, Log: d.Log,
		Interval: func() time.Duration { return d.config().TelemetryInterval },
		Apply: func(given protocol.Settings) {
			d.heat.setLimit(given.LimitC)
			d.heat.setBudget(given.LimitW)
			d.models.SetFleetPins(given.Pins)
		},
	}
}

func (d *device) askForReport() {
	select {
	case d.changed <- struct{}{}:
	default: // a report is already due
	}
}

// Report implements link.Host.
func (d *device) Report() protocol.Report {
	_, report := d.readings()
	report.Agent = d.agentReport()
	return report
}

func (d *device) reportOf(s client.Status, models []serving.Model) protocol.Report {
	report := protocol.Report{TemperatureC: s.TemperatureC, MemoryUsedBytes: s.MemoryUsedBytes,
		MemoryTotalBytes: s.MemoryTotalBytes, Models: []protocol.ModelReport{},
		Vitals: protocol.Vitals{Version: s.Version, Arch: runtime.GOARCH, LimitC: s.LimitC,
			Board: s.Board.Name, Throttled: s.Board.Throttled, PowerW: s.Board.PowerW}}
	for _, m := range models {
		report.Models = append(report.Models, m.Report())
		if m.Backend == worker.Vulkan {
			report.GPU = m.Device
		}
	}
	if space, known := d.stateSpace(); known {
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
