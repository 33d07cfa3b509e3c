package workers

import (
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"edged/internal/cgroup"
)

var limit atomic.Int64

var most = sync.OnceValue(func() int {
	return min(runtime.NumCPU(), runtime.GOMAXPROCS(0), quota(cgroup.Tree{Proc: os.DirFS("/proc"), Sys: os.DirFS("/sys")}))
})

// Most returns how many threads the process's affinity, GOMAXPROCS and control group allowed at first use.
func Most() int { return most() }

// Threads returns how many a loop may use now.
func Threads() int {
	if n := int(limit.Load()); n > 0 {
		return min(n, Most())
	}
	return Most()
}

// Limit keeps later loops to that many threads. Zero lifts the limit.
func Limit(threads int) { limit.Store(int64(threads)) }

const maxThreads = 64

// quota returns the cores' worth of time that the process's control groups grant, to the nearest
// whole one. Go's own reckoning is never below two, and a second thread would spin half of one core away.
func quota(groups cgroup.Tree) int {
	cores, limited := groups.Cores()
	if !limited {
		return maxThreads
	}
	return int(min(max(math.Round(cores), 1), maxThreads))
}
