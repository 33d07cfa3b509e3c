// Package durable changes files so that a power cut leaves either the old
// content or the new, never a mixture.
package durable

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const temporaryMark = ".tmp-"

// WriteFile replaces path with data.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	return Write(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces path with whatever fill writes. If fill fails, its error is
// returned as it is and path is untouched.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) (err error) {
	if err := before("create", path); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+temporaryMark+"*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer func() {
		if err != nil {
			_ = tmp.Close()
			_ = os.Remove(tmp.Name())
		}
	}()
	if err := fill(io.NewOffsetWriter(File{tmp}, 0)); err != nil {
		return err
	}
	if err := errors.Join(tmp.Chmod(perm), File{tmp}.Sync(), tmp.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return Rename(tmp.Name(), path)
}

// Rename moves a file or folder whose content is already synced.
func Rename(from, to string) error {
	if err := before("rename", to); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// MkdirAll creates dir and its missing parents, and syncs each new entry.
func MkdirAll(dir string, perm fs.FileMode) error {
	dir = filepath.Clean(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent, perm); err != nil {
			return err
		}
	}
	if err := before("mkdir", dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, perm); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the creations, renames and removals in dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(File{f}.Sync(), f.Close())
}

// RemoveAll deletes what nothing refers to any more, so a power cut may undo any part of it.
func RemoveAll(path string) error {
	if err := before("remove", path); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// Sweep deletes what interrupted writes have left in dir. No Write may be in progress there.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir) // litter that stays does no harm
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") && strings.Contains(name, temporaryMark) {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
}
