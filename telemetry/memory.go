package telemetry

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// Memory returns the bytes of memory that the whole device uses and has.
// Cache that the kernel can reclaim does not count as used.
func Memory() (used, total uint64, err error) { return readMeminfo("/proc") }

func readMeminfo(proc string) (used, total uint64, err error) {
	meminfo, err := os.ReadFile(proc + "/meminfo")
	if err != nil {
		return 0, 0, err
	}
	return parseMeminfo(string(meminfo))
}

func parseMeminfo(meminfo string) (used, total uint64, err error) {
	sizes := map[string]uint64{}
	for line := range strings.Lines(meminfo) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			if kib, err := strconv.ParseUint(fields[1], 10, 54); err == nil {
				sizes[fields[0]] = kib << 10
			}
		}
	}
	total = sizes["MemTotal:"]
	available, ok := sizes["MemAvailable:"]
	if !ok || total == 0 {
		return 0, 0, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
	}
	return total - min(available, total), total, nil
}

// readMemoryStall returns nil on the many kernels that lack pressure stall information.
func readMemoryStall(proc string) *float64 {
	pressure, _ := os.ReadFile(proc + "/pressure/memory")
	return parseStall(string(pressure))
}

func parseStall(pressure string) *float64 {
	rest, found := strings.CutPrefix(pressure, "some avg10=")
	average, _, _ := strings.Cut(rest, " ")
	if percent, err := strconv.ParseFloat(average, 64); found && err == nil && percent >= 0 && percent <= 100 {
		return &percent
	}
	return nil
}
