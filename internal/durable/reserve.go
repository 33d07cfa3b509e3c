package durable

import (
	"errors"
	"os"
	"syscall"
)

// leastReserve is room for the state of several dozen models.
const leastReserve = 32 << 10

// WriteReserved is WriteFile for a small private file that must change even on a full disk.
// It keeps room for that in a second file, reserve, which must be in the same folder.
func WriteReserved(path, reserve string, data []byte) error {
	err := WriteFile(path, data, 0o600)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		if spendReserve(path, reserve, data) == nil {
			err = nil
		}
	}
	KeepReserve(reserve, len(data))
	return err
}

// spendReserve writes over blocks that the reserve already has, and so needs no new ones.
func spendReserve(path, reserve string, data []byte) error {
	opened, err := os.OpenFile(reserve, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	file := File{opened}
	defer file.Close()
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(data))); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return Rename(reserve, path)
}

// KeepReserve sets room aside for WriteReserved to write a file of about size bytes, or as much room as there is.
func KeepReserve(reserve string, size int) {
	wanted := int64(max(leastReserve, 2*size))
	var held int64
	if info, err := os.Stat(reserve); err == nil {
		held = info.Size()
	}
	if held >= wanted {
		return
	}
	file, err := os.OpenFile(reserve, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(make([]byte, wanted-held)) // the next write tries for the rest
}
