package simulation

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// disk watches a device's writes. It can be full, or lose power after so many more operations.
type disk struct {
	mu        sync.Mutex
	fullUntil time.Time
	fuse      int // operations until the power goes, if over 0
	off       bool
}

// Before implements durable.Observer for the whole world's folder.
func (w *world) Before(operation, path string) error {
	for _, d := range w.devices {
		if strings.HasPrefix(path, d.dir) {
			return d.disk.before(operation, path)
		}
	}
	return nil
}

// Synced implements durable.Observer. What a power cut does to unsynced data is for the updater's own tests.
func (*world) Synced(string) {}

func (k *disk) before(operation, path string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fuse > 0 {
		k.fuse--
		k.off = k.fuse == 0
	}
	if k.off {
		return &os.PathError{Op: operation, Path: path, Err: syscall.EIO}
	}
	if time.Now().Before(k.fullUntil) && needsRoom(operation, path) {
		return &os.PathError{Op: operation, Path: path, Err: syscall.ENOSPC}
	}
	return nil
}

// needsRoom is false for a write over blocks that a file already has.
func needsRoom(operation, path string) bool {
	switch operation {
	case "mkdir":
		return true
	case "create":
		return filepath.Ext(path) == ".json" || !exists(path)
	case "write":
		info, err := os.Stat(path)
		return err != nil || info.Size() == 0
	}
	return false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (k *disk) dead() bool { return k.off }

func (k *disk) full() bool { return time.Now().Before(k.fullUntil) }

func (k *disk) powerOn() {
	k.off = false
	k.fuse = 0
}

func (k *disk) mend() {
	k.fullUntil = time.Time{}
	k.fuse = 0
}
