package testenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// StandInGPU is lavapipe, posing as an integrated GPU whose faults a test can switch on and off.
type StandInGPU struct {
	t   testing.TB
	dir string
}

// NewStandInGPU takes effect in the processes that the test starts from now on, and gives them an empty cache folder.
func NewStandInGPU(t testing.TB) StandInGPU {
	t.Helper()
	loaders, _ := filepath.Glob("/usr/lib/*-linux-gnu/libvulkan.so.1")
	drivers, _ := filepath.Glob("/usr/share/vulkan/icd.d/lvp_icd*.json")
	if len(loaders) == 0 || len(drivers) == 0 {
		Missing(t, "this needs Debian's libvulkan1 and mesa-vulkan-drivers")
	}
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), Program(t, "gcc", "gcc"), "-shared", "-fPIC", "-o", filepath.Join(dir, "libvulkan.so.1"),
		fmt.Sprintf("-DCONTROLS=%q", dir), fmt.Sprintf("-DREAL_LOADER=%q", loaders[0]),
		filepath.Join(Root(), "internal/testenv/testdata/standin.c"), "-ldl")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	t.Setenv("VK_DRIVER_FILES", drivers[0])
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	return StandInGPU{t, dir}
}

// SetAbsent hides the device from processes that look for it.
func (g StandInGPU) SetAbsent(absent bool) { g.set("absent", "", absent) }

// SetStuck holds every compile until it is called with false.
func (g StandInGPU) SetStuck(stuck bool) { g.set("stuck", "", stuck) }

// SetCompileTime adds that much to every compile.
func (g StandInGPU) SetCompileTime(each time.Duration) {
	g.set("slow", fmt.Sprint(each.Milliseconds()), each > 0)
}

func (g StandInGPU) set(name, content string, on bool) {
	path := filepath.Join(g.dir, name)
	var err error
	if on {
		err = os.WriteFile(path, []byte(content), 0o600)
	} else {
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		g.t.Error(err)
	}
}
