// Package headroom says how much more memory this process may take.
package headroom

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"edged/agent/governor"
	"edged/telemetry"
)

// runtimeBytes of a process's own limits are left for the stacks and small objects whose refusal would end it.
const runtimeBytes = 96 << 20

// Spare is the least of what the device has available, what the control groups allow, and what is left of RLIMIT_DATA and
// RLIMIT_AS. Only an essential use may have the governor's reserve, since taking that costs other models their variants.
func Spare(essential bool) int64 {
	spare := withinLimits()
	available, total, err := telemetry.Available()
	if err != nil {
		return spare
	}
	if !essential {
		available -= min(governor.Reserve(total), available)
	}
	return min(spare, int64(available))
}

func withinLimits() int64 {
	spare := int64(math.MaxInt64 / 2)
	var mapped, data, other int64 // in pages
	pages, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(pages), &mapped, &other, &other, &other, &other, &data) // unknown use counts as none
	for resource, used := range map[int]int64{unix.RLIMIT_AS: mapped, unix.RLIMIT_DATA: data} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < math.MaxInt64 {
			spare = min(spare, int64(limit.Cur)-used*int64(os.Getpagesize())-runtimeBytes)
		}
	}
	return max(spare, 0)
}
