package telemetry

import (
	"os"

	"edged/internal/cgroup"
)

// Available returns the memory that this process can still be given, and the most that there is, within its control groups.
func Available() (available, total uint64, err error) { return availableIn("/proc", "/sys") }

func availableIn(proc, sysfsRoot string) (available, total uint64, err error) {
	used, total, err := readMeminfo(proc)
	groups := cgroup.Tree{Proc: os.DirFS(proc), Sys: os.DirFS(sysfsRoot)}
	available, total = groups.Memory(total-used, total)
	return available, total, err
}
