package worker

import (
	"os"
	"syscall"
)

const lowestPriority = 19

// giveWay lets every other process have the processor first, and has the kernel kill this one first for memory.
// Where the kernel refuses either, the work still waits for the scheduler.
func giveWay() {
	// Linux gives each thread its own priority. A worker has a process group to itself, which names them all.
	if syscall.Getpgrp() == os.Getpid() {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, 0, lowestPriority)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}
