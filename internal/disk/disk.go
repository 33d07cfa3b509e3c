// Package disk locks files and measures file systems.
package disk

import (
	"errors"
	"os"
	"syscall"
)

// ErrLocked means that another open file holds the lock.
var ErrLocked = errors.New("locked by another process")

// Lock waits for the exclusive lock on a file or folder. Closing the file releases it.
func Lock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

// TryLock is Lock, but returns ErrLocked instead of waiting.
// Any other error means that the file system cannot lock.
func TryLock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

// Space describes a file system.
type Space struct {
	// FreeBytes leaves out the part that is reserved for root.
	FreeBytes   uint64
	TotalBytes  uint64
	OutOfInodes bool
	// MountFlags are the system's own, such as unix.ST_NOEXEC on Linux.
	MountFlags uint64
}

// SpaceOf measures the file system that holds path.
func SpaceOf(path string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Space{}, &os.PathError{Op: "measure the free space in", Path: path, Err: err}
	}
	return Space{
		FreeBytes:   stat.Bavail * uint64(stat.Bsize),
		TotalBytes:  stat.Blocks * uint64(stat.Bsize),
		OutOfInodes: stat.Files > 0 && stat.Ffree == 0,
		MountFlags:  uint64(stat.Flags),
	}, nil
}
