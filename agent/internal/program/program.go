// Package program gives back the pages of the running program's own file.
package program

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Unmap drops the program's code and constants from this process's resident memory. Starting and loading a release touch most of
// them, and serving needs few. They stay in the page cache, where the kernel may now reclaim them first, and come back as they are used.
func Unmap() {
	path, _ := os.Readlink("/proc/self/exe")
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedMappings(string(smaps), path) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // only advice
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings lists the read-only mappings of a file that hold nothing but the file.
// One that the loader has relocated, or a debugger has patched, has anonymous pages, which would be lost.
func unchangedMappings(smaps, path string) (found []mapping) {
	var candidate mapping
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case fields[0] == "Anonymous:" && fields[1] == "0" && candidate.start < candidate.end:
			found = append(found, candidate)
		case !strings.HasSuffix(fields[0], ":"):
			candidate = mapping{}
			if strings.HasPrefix(fields[1], "r-") && path != "" && strings.HasSuffix(line, " "+path+"\n") {
				candidate = rangeOf(fields[0])
			}
		}
	}
	return found
}

func rangeOf(text string) mapping {
	first, last, _ := strings.Cut(text, "-")
	start, startErr := strconv.ParseUint(first, 16, 64)
	end, endErr := strconv.ParseUint(last, 16, 64)
	if startErr != nil || endErr != nil {
		return mapping{}
	}
	return mapping{uintptr(start), uintptr(end)}
}
