package repository

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"edged/ota/internal/online"
	"edged/ota/trust"
)

// Open opens a file that devices may fetch. Blobs come as they are stored, which is mostly compressed.
func (r *Repository) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) || strings.ContainsRune(name, 0) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	nonce, asksTime := strings.CutPrefix(name, trust.TimePrefix)
	if !asksTime {
		return os.OpenInRoot(r.dir, name)
	}
	a, err := r.current()
	if err != nil {
		return nil, err
	}
	answer, err := online.TellTime(nonce, r.clock.Now(), r.Next(), a.onlineKey)
	return memoryFile{bytes.NewReader(answer), name}, err
}

// memoryFile is its own fs.FileInfo.
type memoryFile struct {
	*bytes.Reader
	name string
}

func (f memoryFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f memoryFile) Name() string               { return path.Base(f.name) }
func (memoryFile) Close() error                 { return nil }
func (memoryFile) Mode() fs.FileMode            { return 0o444 }
func (memoryFile) ModTime() time.Time           { return time.Time{} }
func (memoryFile) IsDir() bool                  { return false }
func (memoryFile) Sys() any                     { return nil }
