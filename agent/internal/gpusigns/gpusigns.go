// Package gpusigns looks at the files that show a GPU and its driver, without loading the driver.
package gpusigns

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Signs compare as equal until a GPU's device file, the Vulkan loader or a driver is added, removed or changed.
type Signs struct {
	// Evidence says why the board seems to have a GPU, if it does.
	Evidence string
	// WorthAsking says that Vulkan may come to offer a GPU with no further change to these files.
	WorthAsking bool

	stamp string
}

func find(root string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
		paths = append(paths, found...)
	}
	return paths
}

// Nodes lists the GPU's device files under root.
func Nodes(root string) []string {
	return find(root, "dev/dri/renderD*", "dev/nvidiactl", "dev/nvidia[0-9]*", "dev/nvmap", "dev/nvhost-ctrl-gpu", "dev/nvhost-gpu", "dev/nvgpu/igpu0/ctrl")
}

// Drivers lists the manifests of the installed Vulkan drivers.
func Drivers(root string) []string {
	return find(root, "etc/vulkan/icd.d/*.json", "usr/share/vulkan/icd.d/*.json", "usr/local/share/vulkan/icd.d/*.json")
}

// Read takes a few system calls for each file that there is.
func Read(root string) Signs {
	nodes, drivers := Nodes(root), Drivers(root)
	named := filepath.SplitList(cmp.Or(os.Getenv("VK_DRIVER_FILES"), os.Getenv("VK_ICD_FILENAMES")))
	// Installing the loader rewrites the linker's cache, which is cheaper to look at than the library folders.
	libraries := []string{filepath.Join(root, "etc/ld.so.cache")}

	var stamp strings.Builder
	for _, path := range slices.Concat(nodes, drivers, named, libraries) {
		var info unix.Stat_t
		err := unix.Stat(path, &info)
		fmt.Fprintln(&stamp, path, err, info.Ino, info.Size, info.Mode, info.Gid)
	}
	signs := Signs{stamp: stamp.String()}

	// Mesa installs its drivers for every GPU, so they show nothing. NVIDIA's is there only for one of its own.
	nvidia := slices.IndexFunc(drivers, func(path string) bool { return strings.HasPrefix(filepath.Base(path), "nvidia") })
	switch {
	case len(nodes) > 0:
		signs.Evidence = "there is a " + nodes[0]
	case nvidia >= 0:
		signs.Evidence = "NVIDIA's driver is installed"
	}
	signs.WorthAsking = signs.Evidence != "" || len(named) > 0
	return signs
}
