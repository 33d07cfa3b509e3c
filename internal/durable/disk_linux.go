package durable

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncDisk makes everything on dir's file system survive a power cut.
func SyncDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
