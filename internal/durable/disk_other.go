//go:build !linux

package durable

import "syscall"

// SyncDisk makes everything on dir's file system survive a power cut.
func SyncDisk(string) error { return syscall.Sync() }
