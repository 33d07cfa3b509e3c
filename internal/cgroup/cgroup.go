// Package cgroup reads the limits that control groups put on this process, in version 1, version 2 or systemd's hybrid of both.
package cgroup

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Tree is a machine's /proc and /sys.
type Tree struct {
	Proc, Sys fs.FS
}

// group is the folder of one control group.
type group struct {
	sys     fs.FS
	dir     string
	unified bool // it is of version 2
}

// groups lists the process's groups that a controller may limit, and their ancestors.
// A container mounts its own group as the root, which the list therefore ends with.
func (t Tree) groups(controller string) (groups []group) {
	memberships, _ := fs.ReadFile(t.Proc, "self/cgroup") // some kernels have no control groups
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		controllers := fields[1]
		unified := controllers == ""
		if !unified && !slices.Contains(strings.Split(controllers, ","), controller) {
			continue
		}
		// A version 1 hierarchy is mounted under its controllers' joint name, with a link for each. Either may be missing.
		mounts := []string{""}
		if !unified {
			mounts = slices.Compact([]string{controller, controllers})
		}
		for _, mount := range mounts {
			for _, name := range ancestry(fields[2]) {
				groups = append(groups, group{t.Sys, path.Join("fs/cgroup", mount, name), unified})
			}
		}
	}
	return groups
}

func ancestry(name string) []string {
	name = path.Clean("/" + name)
	names := []string{name}
	for name != "/" {
		name = path.Dir(name)
		names = append(names, name)
	}
	return names
}

func (g group) text(file string) string {
	content, _ := fs.ReadFile(g.sys, path.Join(g.dir, file)) // most groups have no limit
	return strings.TrimSpace(string(content))
}

// number is not ok for a missing file, or for "max" and -1, which mean no limit.
func number(text string) (n uint64, ok bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil
}

// Memory lowers a machine's available and total bytes to those of the tightest limit, such as a unit's MemoryMax.
func (t Tree) Memory(available, total uint64) (uint64, uint64) {
	for _, g := range t.groups("memory") {
		limitFile, usageFile, statPrefix := "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
		if g.unified {
			limitFile, usageFile, statPrefix = "memory.max", "memory.current", ""
		}
		limit, ok := number(g.text(limitFile))
		if !ok || limit >= unlimitedBytes {
			continue
		}
		used, _ := number(g.text(usageFile))
		for line := range strings.Lines(g.text("memory.stat")) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			if key == statPrefix+"active_file" || key == statPrefix+"inactive_file" {
				reclaimable, _ := number(value)
				used -= min(reclaimable, used)
			}
		}
		available = min(available, limit-min(used, limit))
		total = min(total, limit)
	}
	return available, total
}

// Version 1 shows no limit as the largest multiple of the page size.
const unlimitedBytes = 1 << 62

// Cores returns the cores' worth of time that the tightest quota grants, or false if there is none.
func (t Tree) Cores() (cores float64, limited bool) {
	for _, g := range t.groups("cpu") {
		grantText, periodText := g.quota()
		grant, _ := number(grantText)
		period, _ := number(periodText)
		if grant == 0 || period == 0 {
			continue
		}
		share := float64(grant) / float64(period)
		if !limited || share < cores {
			cores = share
			limited = true
		}
	}
	return cores, limited
}

func (g group) quota() (grant, period string) {
	if g.unified {
		grant, period, _ = strings.Cut(g.text("cpu.max"), " ")
		return grant, period
	}
	return g.text("cpu.cfs_quota_us"), g.text("cpu.cfs_period_us")
}
