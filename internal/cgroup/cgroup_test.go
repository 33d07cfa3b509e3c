package cgroup

import (
	"strings"
	"testing"
	"testing/fstest"
)

const (
	mib    = 1 << 20
	hybrid = "7:memory:/system.slice/edged.service\n4:cpu,cpuacct:/system.slice/edged.service\n" +
		"3:cpuset:/\n1:name=systemd:/system.slice/edged.service\n0::/system.slice/edged.service\n"
)

// tree takes files under /sys/fs/cgroup as pairs of a name and a content. "UNIT" stands for the service's group.
func tree(memberships string, files ...string) Tree {
	sys := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		name := strings.ReplaceAll(files[i], "UNIT", "system.slice/edged.service")
		sys["fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(files[i+1] + "\n")}
	}
	return Tree{Proc: fstest.MapFS{"self/cgroup": {Data: []byte(memberships)}}, Sys: sys}
}

func TestMemory(t *testing.T) {
	for name, c := range map[string]struct {
		tree             Tree
		available, total uint64
	}{
		"no groups": {tree(""), 3000, 4000},
		"hybrid": {tree(hybrid,
			"memory/memory.limit_in_bytes", "9223372036854771712",
			"memory/UNIT/memory.limit_in_bytes", "524288000",
			"memory/UNIT/memory.usage_in_bytes", "314572800",
			"memory/UNIT/memory.stat", "active_file 1\ntotal_active_file 41943040\ntotal_inactive_file 62914560"), 300, 500},
		"hybrid without a limit": {tree(hybrid, "memory/UNIT/memory.limit_in_bytes", "9223372036854771712"), 3000, 4000},
		"a slice's limit":        {tree(hybrid, "memory/system.slice/memory.limit_in_bytes", "524288000"), 500, 500},
		"a container":            {tree("5:memory:/docker/4f1c\n", "memory/memory.limit_in_bytes", "524288000"), 500, 500},
		"unified": {tree("0::/system.slice/edged.service\n",
			"system.slice/memory.max", "max",
			"UNIT/memory.max", "524288000",
			"UNIT/memory.current", "629145600"), 0, 500},
	} {
		available, total := c.tree.Memory(3000*mib, 4000*mib)
		if available != c.available*mib || total != c.total*mib {
			t.Errorf("%s: got %d of %d MiB, want %d of %d", name, available/mib, total/mib, c.available, c.total)
		}
	}
}

func TestCores(t *testing.T) {
	for name, c := range map[string]struct {
		tree Tree
		want float64
	}{
		"no quota":       {tree(hybrid, "cpu/UNIT/cpu.cfs_quota_us", "-1", "cpu/UNIT/cpu.cfs_period_us", "100000"), 0},
		"hybrid":         {tree(hybrid, "cpu/UNIT/cpu.cfs_quota_us", "150000", "cpu/UNIT/cpu.cfs_period_us", "100000"), 1.5},
		"the joint name": {tree(hybrid, "cpu,cpuacct/UNIT/cpu.cfs_quota_us", "50000", "cpu,cpuacct/UNIT/cpu.cfs_period_us", "100000"), 0.5},
		"unified":        {tree(hybrid, "system.slice/cpu.max", "200000 100000", "UNIT/cpu.max", "300000 100000"), 2},
	} {
		got, limited := c.tree.Cores()
		if got != c.want || limited != (c.want > 0) {
			t.Errorf("%s: got %g cores, limited %t; want %g", name, got, limited, c.want)
		}
	}
}

func FuzzLimits(f *testing.F) {
	f.Add(hybrid, "524288000", "total_active_file 4096")
	f.Add("0::/../..\n", "200000 100000", "inactive_file 18446744073709551615")
	f.Fuzz(func(t *testing.T, memberships, limit, stat string) {
		fuzzed := tree(memberships, "memory/memory.limit_in_bytes", limit, "memory/memory.stat", stat, "memory.max", limit, "memory.stat", stat, "cpu.max", limit)
		if available, total := fuzzed.Memory(3000*mib, 4000*mib); available > total || total > 4000*mib {
			t.Errorf("got %d of %d bytes", available, total)
		}
		if cores, limited := fuzzed.Cores(); limited != (cores > 0) {
			t.Errorf("got %g cores, limited %t", cores, limited)
		}
	})
}
