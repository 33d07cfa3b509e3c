package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func open(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestALockLastsUntilItsFileIsClosed(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	second := open(t, dir)
	if err := Lock(first); err != nil {
		t.Fatal(err)
	}
	if err := TryLock(second); !errors.Is(err, ErrLocked) {
		t.Errorf("while it is held: got %v", err)
	}
	_ = first.Close()
	if err := TryLock(second); err != nil {
		t.Errorf("once it is closed: got %v", err)
	}
}

func TestSpaceOf(t *testing.T) {
	dir := t.TempDir()
	space, err := SpaceOf(dir)
	if err != nil || space.FreeBytes == 0 || space.FreeBytes > space.TotalBytes || space.OutOfInodes {
		t.Errorf("got %+v, %v", space, err)
	}
	_, err = SpaceOf(filepath.Join(dir, "missing"))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder: got %v", err)
	}
}
