package agent

import (
	"runtime"

	"edged/agent/internal/metrics"
)

// addMetrics adds what the API cannot know by itself.
func (d *device) addMetrics(page *metrics.Page) {
	s := d.status()
	page.Gauge("edged_build_info", "The build of edged that runs.", 1, "version", s.Version, "arch", runtime.GOARCH)
	page.Flag("edged_ready", "Whether every model can answer.", s.Ready)
	page.Gauge("edged_problems", "Problems with loading or storing releases and files, as in the status's problems.", float64(len(s.Problems)))
	if s.TemperatureC != nil && s.LimitC != nil {
		page.Gauge("edged_temperature_celsius", "The sensor nearest its limit.", *s.TemperatureC)
		page.Gauge("edged_temperature_limit_celsius", "The limit of that sensor.", *s.LimitC)
	}
	page.Gauge("edged_memory_used_bytes", "Memory in use on the whole device.", float64(s.MemoryUsedBytes))
	page.Gauge("edged_memory_total_bytes", "Memory of the whole device.", float64(s.MemoryTotalBytes))
	page.Gauge("edged_own_memory_bytes", "Memory that edged and its workers hold.", float64(s.Board.EdgedHostBytes), "kind", "host")
	page.Gauge("edged_own_memory_bytes", "", float64(s.Board.EdgedGPUBytes), "kind", "gpu")
	page.Flag("edged_throttled", "Whether the board is slowing itself.", s.Board.Throttled)
	page.Flag("edged_under_voltage", "Whether the board's power supply is too weak.", s.Board.UnderVoltage)
	if watts := s.Board.PowerW; watts != nil {
		page.Gauge("edged_power_watts", "What the board draws.", *watts)
	}
	for _, m := range s.Models {
		for _, rung := range m.Ladder {
			if rung.JoulesPerAnswer > 0 {
				page.Gauge("edged_answer_energy_joules", "What the board draws for one recent answer.", rung.JoulesPerAnswer, "model", m.Name, "variant", rung.Name)
			}
			if rung.JoulesPerToken > 0 {
				page.Gauge("edged_token_energy_joules", "What it draws for each token written.", rung.JoulesPerToken, "model", m.Name, "variant", rung.Name)
			}
		}
	}
	if s.Enrolled {
		page.Flag("edged_fleet_connected", "Whether the controller's broker is connected.", s.Fleet != nil && s.Fleet.Connected)
	}
}
