package doctor

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"edged/agent/internal/gpusigns"
	"edged/internal/protocol/problem"
)

func (p Patient) find(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(filepath.Join(p.Root, pattern)) // the patterns are valid
		paths = append(paths, found...)
	}
	return paths
}

func (p Patient) driver(context.Context) []finding {
	for _, variable := range []string{"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} {
		if chosen := os.Getenv(variable); chosen != "" && p.Root == "/" {
			return []finding{good("%s chooses %s", variable, chosen)}
		}
	}
	if p.find("usr/lib*/libvulkan.so.1", "usr/lib/*/libvulkan.so.1", "usr/local/lib/libvulkan.so.1") == nil {
		return []finding{bad(problem.Driver, "the Vulkan loader, libvulkan.so.1, is not installed")}
	}
	var names []string
	for _, file := range gpusigns.Drivers(p.Root) {
		if _, err := os.Stat(file); err != nil {
			return []finding{withRemedy(bad(problem.Driver, "%s is a link that leads nowhere", file), "reinstall the driver's package")}
		}
		name, _, _ := strings.Cut(filepath.Base(file), ".")
		names = append(names, strings.TrimSuffix(name, "_icd"))
	}
	if names == nil {
		return []finding{bad(problem.Driver, "the Vulkan loader is installed, but no driver is")}
	}
	slices.Sort(names)
	return []finding{good("the Vulkan loader is installed, with the drivers %s", strings.Join(slices.Compact(names), ", "))}
}

// deviceNodes looks at the GPU's nodes.
func (p Patient) deviceNodes(context.Context) (found []finding) {
	for _, node := range gpusigns.Nodes(p.Root) {
		var info unix.Stat_t
		if err := unix.Stat(node, &info); err != nil {
			gone := problem.New(problem.GPUAccess, node, "%s: %v", node, err)
			found = append(found, withRemedy(gone, "reload the GPU's kernel module"))
		} else {
			found = append(found, judgeNode(node, info, unix.Access(node, unix.R_OK|unix.W_OK) == nil))
		}
	}
	if found == nil {
		return []finding{bad(problem.NoGPU, "there is no GPU under /dev; the daemon will try one that appears")}
	}
	return found
}

func judgeNode(node string, info unix.Stat_t, usable bool) finding {
	if usable {
		return good("%s may use %s", userName(), node)
	}
	denied := problem.New(problem.GPUAccess, node, "%s may not use %s", userName(), node)
	if group, err := user.LookupGroupId(strconv.Itoa(int(info.Gid))); err == nil && info.Gid != 0 && info.Mode&0o060 == 0o060 {
		denied.Remedy = "run 'sudo adduser " + userName() + " " + group.Name + "', and restart edged"
	}
	return denied
}
