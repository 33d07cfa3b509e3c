package telemetry

import (
	"os"
	"path"
	"strconv"
	"strings"
)

// withinCgroups lowers the figures to those of the tightest limit on this process, such as a unit's MemoryMax.
func withinCgroups(proc, sysfsRoot string, available, total uint64) (uint64, uint64) {
	read := func(file string) string {
		text, _ := os.ReadFile(file) // most groups have no limit, and some kernels no such groups
		return string(text)
	}
	group := after(read(proc+"/self/cgroup"), "0::")
	for path.IsAbs(group) {
		dir := sysfsRoot + "/fs/cgroup" + group
		if limit, err := strconv.ParseUint(strings.TrimSpace(read(dir+"/memory.max")), 10, 64); err == nil {
			used, _ := strconv.ParseUint(strings.TrimSpace(read(dir+"/memory.current")), 10, 64)
			stat := read(dir + "/memory.stat")
			for _, reclaimable := range []string{"active_file ", "inactive_file "} {
				bytes, _ := strconv.ParseUint(after(stat, reclaimable), 10, 64)
				used -= min(bytes, used)
			}
			available, total = min(available, limit-min(used, limit)), min(total, limit)
		}
		if group == "/" {
			break
		}
		group = path.Dir(group)
	}
	return available, total
}

// after is the rest of the first line that starts with prefix.
func after(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}
