// Package cputime tells from the kernel's accounts how busy other processes keep the processor.
package cputime

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Others follows all that runs apart from some processes. It is for one goroutine.
type Others struct {
	Proc string // normally /proc

	busy, total int64 // ticks
	own         map[int]int64
	owed        int64 // the accounts lag each other by a few ticks, so a shortfall is made up next time
}

// Share is the part of all the cores' time since the last call that went to processes other than own.
// It is zero at first, and wherever the accounts cannot be read.
func (o *Others) Share(own []int) float64 {
	const mostOwed = 8
	stat, _ := os.ReadFile(filepath.Join(o.Proc, "stat"))
	busy, total := parseTotals(string(stat))
	if total == 0 {
		o.total = 0
		return 0
	}
	used, known, ticks := busy-o.busy-o.owed, o.total > 0 && total > o.total, map[int]int64{}
	for _, pid := range own {
		stat, _ := os.ReadFile(filepath.Join(o.Proc, strconv.Itoa(pid), "stat"))
		ticks[pid] = parseProcess(string(stat))
		if before, seen := o.own[pid]; seen {
			used -= max(ticks[pid]-before, 0)
		}
	}
	elapsed := total - o.total
	if o.busy, o.total, o.own, o.owed = busy, total, ticks, 0; !known {
		return 0
	}
	o.owed = min(max(-used, 0), mostOwed)
	return min(float64(max(used, 0))/float64(elapsed), 1)
}

// parseTotals reads the first line of /proc/stat. Waiting for a disk, or for a hypervisor, makes no heat.
func parseTotals(stat string) (busy, total int64) {
	const idle, iowait, steal = 4, 5, 8
	line, _, _ := strings.Cut(stat, "\n")
	fields := strings.Fields(line)
	if len(fields) <= steal || fields[0] != "cpu" {
		return 0, 0
	}
	for i := 1; i <= steal; i++ {
		n := count(fields[i])
		if total += n; i != idle && i != iowait && i != steal {
			busy += n
		}
	}
	return busy, total
}

// parseProcess reads /proc/PID/stat, in which the process's name may hold anything.
func parseProcess(stat string) int64 {
	const user, system = 11, 12
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= system {
		return 0
	}
	return count(fields[user]) + count(fields[system])
}

func count(field string) int64 {
	n, err := strconv.ParseUint(field, 10, 48)
	if err != nil {
		return 0
	}
	return int64(n)
}
