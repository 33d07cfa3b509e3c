// Package mapfile lends a reader the bytes of a file, of which only the pages that it touches are loaded.
package mapfile

import (
	"errors"
	"os"
	"runtime/debug"
	"syscall"
)

// Read returns what read makes of the file at path, which must keep none of the bytes. Its errors leave it to the caller to name the path.
func Read[T any](path string, read func(data []byte) (T, error)) (result T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return result, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return result, errors.Unwrap(err)
	}
	data, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return result, err
	}
	defer func() { _ = syscall.Munmap(data) }() // it fails only for what is not mapped
	return Guard(func() (T, error) { return read(data) })
}

// Guard returns what read makes of a mapped file, or an error if the file shrinks meanwhile.
func Guard[T any](read func() (T, error)) (result T, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		thrown := recover()
		if IsFault(thrown) {
			err = errors.New("it shrank or became unreadable while it was being read: try again once it is whole")
		} else if thrown != nil {
			panic(thrown)
		}
	}()
	return read()
}

// IsFault reports whether a panic came from a page that could not be read. A reader that recovers must pass those on.
func IsFault(thrown any) bool {
	_, isFault := thrown.(interface{ Addr() uintptr })
	return isFault
}
