package agent

import (
	"fmt"
	"math"
	"os"

	"edged/client"
)

const eventsInStatus = 10

func hundredths(value float64) float64 { return math.Round(100*value) / 100 }

// describe fills in a status that already has its models.
func (h *heat) describe(s *client.Status) {
	d := h.latest.Load()
	s.Reason, s.Events = d.Reason, h.events.Recent(eventsInStatus, "governor", "worker", "fallback")
	if t := d.Temperature; t != nil {
		s.TemperatureC, s.LimitC, s.Sensor = &t.Celsius, &t.LimitC, t.Sensor
	}
	s.Governor = client.Governor{TargetC: hundredths(d.TargetC), Duty: hundredths(d.duty), RiseC: hundredths(d.RiseC),
		FastTauS: hundredths(d.FastTau.Seconds()), SlowTauS: math.Round(d.SlowTau.Seconds())}
	s.Board = client.Board{Name: d.Board, Throttled: d.Throttled, UnderVoltage: d.UnderVoltage, OnBattery: d.OnBattery,
		PowerW: d.Watts, BatteryPercent: d.BatteryPercent, GPUPercent: d.GPUPercent, MemoryAvailableBytes: d.MemoryAvailableBytes,
		MemoryStallPercent: d.MemoryStallPercent, EdgedHostBytes: residentBytes(os.Getpid())}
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
