package fit

import (
	"os"
	"runtime"
	"runtime/debug"
)

// LimitGarbage keeps a process that has loaded its models near their estimate. Go would let the
// garbage of requests grow as large as the weights, which hold no pointers and cost nothing to collect around.
func LimitGarbage() {
	const slack, leastPercent = 4 << 20, 5
	if os.Getenv("GOGC") != "" {
		return
	}
	var now runtime.MemStats
	runtime.ReadMemStats(&now)
	debug.SetGCPercent(min(max(int(100*slack/max(now.HeapAlloc, 1)), leastPercent), 100))
}
