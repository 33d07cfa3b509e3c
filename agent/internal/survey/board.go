package survey

import (
	"context"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/cputime"
	"edged/internal/protocol/boardreport"
)

// describeBoard looks at the board for half a second, before any load.
func (s *survey) describeBoard(ctx context.Context) {
	const look, busy = 0.5, 0.2
	others := cputime.Others{Proc: "/proc"}
	others.Share([]int{os.Getpid()})
	_ = s.idle(ctx, look) // an interrupted report still describes the board
	if share := others.Share([]int{os.Getpid()}); share > busy && ctx.Err() == nil {
		s.find(boardreport.Warning, "Other programs were using %.0f%% of the processor at the start, so the times are too long and the heat is not all ours.", 100*share)
	}

	r := s.reading
	var system unix.Utsname
	_ = unix.Uname(&system) // it fails only for a bad pointer
	s.report.Board = boardreport.Board{
		Name:         r.Board,
		Architecture: runtime.GOARCH,
		Processor:    valueIn("/proc/cpuinfo", "model name", ":"),
		Cores:        runtime.NumCPU(),
		System:       valueIn("/etc/os-release", "PRETTY_NAME", "="),
		// What follows the number is the builder's choice, and may be their name.
		Kernel:         regexp.MustCompile(`^\d+(\.\d+){0,2}`).FindString(unix.ByteSliceToString(system.Release[:])),
		MemoryBytes:    int64(r.MemoryTotalBytes),
		AvailableBytes: int64(r.MemoryAvailableBytes),
		Emulated:       isEmulated(),
		DaemonRunning:  s.options.Daemon != nil,
		OnBattery:      r.OnBattery,
	}
	s.report.Sensors = boardreport.Sensors{
		Temperatures:   []boardreport.Temperature{},
		PowerSensor:    r.PowerSensor,
		Watts:          r.Watts,
		BatteryPercent: r.BatteryPercent,
		GPUPercent:     r.GPUPercent,
		Throttled:      r.Throttled,
		Ignored:        append([]string{}, r.Ignored...),
	}
	for _, t := range s.board.Sensors(time.Now()) {
		s.report.Sensors.Temperatures = append(s.report.Sensors.Temperatures, boardreport.Temperature{Name: t.Sensor, Celsius: t.Celsius, ThrottleC: t.LimitC})
	}
}

// valueIn returns the first value of a key in one of the system's files, or "".
func valueIn(path, key, separator string) string {
	text, _ := os.ReadFile(path) // a report can do without it
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, separator); strings.TrimSpace(name) == key {
			return strings.Trim(value, "\" \t\n")
		}
	}
	return ""
}
