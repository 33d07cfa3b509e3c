package cache

import (
	"os"

	"golang.org/x/sys/unix"
)

// Map returns zeros for unix.Munmap to free. They lie in a nameless file in Dir, so that the
// kernel can take their memory back when it is short, or else in ordinary memory.
func Map(size int) ([]byte, error) {
	const access = unix.PROT_READ | unix.PROT_WRITE
	if Dir() != "" && os.MkdirAll(Dir(), 0o700) == nil {
		if file, err := unix.Open(Dir(), unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600); err == nil {
			defer unix.Close(file)
			// Its blocks are taken now, since a full disk would later be a crash.
			if unix.Fallocate(file, 0, 0, int64(size)) == nil {
				if mapping, err := unix.Mmap(file, 0, size, access, unix.MAP_SHARED); err == nil {
					return mapping, nil
				}
			}
		}
	}
	return unix.Mmap(-1, 0, size, access, unix.MAP_PRIVATE|unix.MAP_ANON)
}
