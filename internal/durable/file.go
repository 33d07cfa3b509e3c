package durable

import (
	"os"
	"path/filepath"
)

// File is filled in place, in any order. Nothing may rely on its content until
// it has been synced, and then its folder.
type File struct{ file *os.File }

// Open opens a file to read and write, creating it and its folders if need be.
func Open(path string) (File, error) {
	if err := MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return File{}, err
	}
	if err := before("create", path); err != nil {
		return File{}, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	return File{file}, err
}

// ReadAt implements io.ReaderAt.
func (f File) ReadAt(data []byte, offset int64) (int, error) { return f.file.ReadAt(data, offset) }

// WriteAt implements io.WriterAt.
func (f File) WriteAt(data []byte, offset int64) (int, error) {
	if err := before("write", f.file.Name()); err != nil {
		return 0, err
	}
	return f.file.WriteAt(data, offset)
}

// Truncate sets the file's size.
func (f File) Truncate(size int64) error {
	if err := before("truncate", f.file.Name()); err != nil {
		return err
	}
	return f.file.Truncate(size)
}

// Sync makes what has been written survive a power cut.
func (f File) Sync() error {
	if err := before("sync", f.file.Name()); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	if o := observerOf(f.file.Name()); o != nil {
		o.Synced(f.file.Name())
	}
	return nil
}

// Close does not sync.
func (f File) Close() error { return f.file.Close() }
