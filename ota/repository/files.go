package repository

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"edged/ota/internal/blob"
	"edged/ota/internal/online"
	"edged/ota/trust"
)

// Open opens a file that devices may fetch. Blobs come uncompressed, as every release of edged reads them.
func (r *Repository) Open(name string) (fs.File, error) {
	file, err := r.Compressed().Open(name)
	if err != nil {
		return nil, err
	}
	var first [1]byte
	hash, notBlob := blob.ParseHash(path.Base(name))
	onDisk, isFile := file.(*os.File)
	if notBlob != nil || !isFile {
		return file, nil
	}
	if _, err := onDisk.ReadAt(first[:], 0); err != nil || blob.IsPlain(first[0]) {
		return file, nil
	}
	defer file.Close()
	stored, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	content, err := hash.Decode(stored)
	if err != nil {
		content = stored // the device finds the damage, and reports it
	}
	return memoryFile{bytes.NewReader(blob.Plain(content)), name}, nil
}

// Compressed is like the repository itself, but gives blobs as they are stored.
func (r *Repository) Compressed() fs.FS { return storedFiles{r} }

type storedFiles struct{ r *Repository }

func (s storedFiles) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) || strings.ContainsRune(name, 0) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	nonce, asksTime := strings.CutPrefix(name, trust.TimePrefix)
	if !asksTime {
		return os.OpenInRoot(s.r.dir, name)
	}
	a, err := s.r.current()
	if err != nil {
		return nil, err
	}
	answer, err := online.TellTime(nonce, s.r.clock.Now(), s.r.Next(), a.onlineKey)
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
