package agent

import (
	"fmt"
	"math"
	"os"

	"edged/agent/internal/events"
)

const eventsInStatus = 10

// heatStatus is the governor's part of the status.
type heatStatus struct {
	Board    boardStatus    `json:"board"`
	Governor governorStatus `json:"governor"`
	Events   []events.Event `json:"events"`
}

type boardStatus struct {
	Name                 string   `json:"name"`
	Throttled            bool     `json:"throttled"`
	UnderVoltage         bool     `json:"under_voltage"`
	OnBattery            bool     `json:"on_battery"`
	PowerW               *float64 `json:"power_w"`
	BatteryPercent       *float64 `json:"battery_percent"`
	GPUPercent           *float64 `json:"gpu_percent"`
	MemoryAvailableBytes uint64   `json:"memory_available_bytes"`
	MemoryStallPercent   *float64 `json:"memory_stall_percent"`
	EdgedHostBytes       uint64   `json:"edged_host_bytes"`
	EdgedGPUBytes        int64    `json:"edged_gpu_bytes"`
	Notes                []string `json:"notes,omitempty"`
}

type governorStatus struct {
	TargetC  float64 `json:"target_c,omitempty"`
	Duty     float64 `json:"duty"`
	FastTauS float64 `json:"fast_tau_s,omitempty"`
	SlowTauS float64 `json:"slow_tau_s,omitempty"`
	RiseC    float64 `json:"rise_c,omitempty"`
}

func hundredths(value float64) float64 { return math.Round(100*value) / 100 }

// describe fills in a status that already has its models.
func (h *heat) describe(s *status) {
	d := h.latest.Load()
	s.Reason, s.Events = d.Reason, h.events.Recent(eventsInStatus, "governor", "worker", "fallback")
	if t := d.Temperature; t != nil {
		s.TemperatureC, s.LimitC, s.Sensor = &t.Celsius, &t.LimitC, t.Sensor
	}
	s.Governor = governorStatus{hundredths(d.TargetC), hundredths(d.duty), hundredths(d.FastTau.Seconds()), math.Round(d.SlowTau.Seconds()), hundredths(d.RiseC)}
	s.Board = boardStatus{Name: d.Board, Throttled: d.Throttled, UnderVoltage: d.UnderVoltage, OnBattery: d.OnBattery,
		PowerW: d.Watts, BatteryPercent: d.BatteryPercent, GPUPercent: d.GPUPercent, MemoryAvailableBytes: d.MemoryAvailableBytes,
		MemoryStallPercent: d.MemoryStallPercent, EdgedHostBytes: residentBytes(os.Getpid()), Notes: d.notes()}
	for _, m := range s.Models {
		s.Board.EdgedHostBytes += residentBytes(m.WorkerPID)
		for i := range m.Ladder {
			s.Board.EdgedGPUBytes += m.Ladder[i].GPUBytes
			if heat := d.HeatC[m.Name]; len(heat) == len(m.Ladder) {
				m.Ladder[i].HeatC = hundredths(heat[i])
			}
		}
	}
}

// residentBytes is zero for a process that is gone.
func residentBytes(pid int) uint64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, pages uint64
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * uint64(os.Getpagesize())
}
