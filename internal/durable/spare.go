package durable

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

const spareSuffix = ".spare"

// KeepSpare keeps a second copy of a small file that has just been written or read whole, for cards that
// garble what they had stored. The copy is not synced, and failing to make it harms nothing.
func KeepSpare(path string) {
	data, err := os.ReadFile(path)
	if held, _ := os.ReadFile(path + spareSuffix); err == nil && !bytes.Equal(held, data) {
		_ = os.WriteFile(path+spareSuffix, data, 0o600)
	}
}

// ReadOrSpare calls read with path and then, if what it holds is garbled, with its spare.
// An error that matches one of final says that the file is not garbled, as does a failure to open it.
func ReadOrSpare(path string, read func(path string) error, final ...error) (usedSpare bool, err error) {
	err = read(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
		return false, err
	}
	for _, target := range final {
		if errors.Is(err, target) {
			return false, err
		}
	}
	if read(path+spareSuffix) == nil {
		return true, nil
	}
	return false, err
}

// SparePath is where KeepSpare keeps its copy of path.
func SparePath(path string) string { return path + spareSuffix }
