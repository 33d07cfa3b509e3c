package vulkan

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
)

// MostCompiles run at once. Each takes some 10 MiB, so on every core of a laptop they would take more than most models.
const MostCompiles = 4

// mallocTrim is zero where the C library has no such function.
var mallocTrim = sync.OnceValue(func() uintptr {
	function, _ := purego.Dlsym(purego.RTLD_DEFAULT, "malloc_trim")
	return function
})

// returnFreedMemory gives the system what a compiler has freed. The C library would keep it for good, in a pool for each thread.
func returnFreedMemory() {
	if trim := mallocTrim(); trim != 0 {
		purego.SyscallN(trim, 0) // which says only whether there was any
	}
}

// residentOutsideGo returns the bytes that the process has in memory apart from Go's heap, which other goroutines may be filling.
func residentOutsideGo() int {
	var mapped, resident int
	pages, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(pages), &mapped, &resident); err != nil {
		return 0
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return resident*os.Getpagesize() - int(stats.HeapSys-stats.HeapReleased)
}

// OpenedBytes is what loading the drivers and opening the device took of the host's memory, stored kernels included.
// It is zero if that could not be measured.
func (d *Device) OpenedBytes() int { return d.openedBytes }

// IsMesa reports whether the driver is one of Mesa's, which share most of their compiler.
func (d *Device) IsMesa() bool { return strings.Contains(d.driver.version, "Mesa") }
