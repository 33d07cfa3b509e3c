package workers

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

var limit atomic.Int64

var most = sync.OnceValue(func() int {
	return min(runtime.NumCPU(), runtime.GOMAXPROCS(0), quota(os.DirFS("/")))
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
func quota(root fs.FS) int {
	cores := maxThreads
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		group, unified := strings.CutPrefix(strings.TrimSpace(line), "0::/")
		for group = path.Clean("/" + group); unified; group, unified = path.Dir(group), group != "/" {
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", group, "cpu.max"))
			grantText, periodText, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
			grant, _ := strconv.Atoi(grantText)
			if period, _ := strconv.Atoi(periodText); grant > 0 && period > 0 {
				cores = min(cores, max(1, (grant+period/2)/period))
			}
		}
	}
	return cores
}
