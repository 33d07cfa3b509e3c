package repository

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"edged/internal/protocol"
	"edged/ota/internal/blob"
	"edged/ota/internal/online"
	"edged/ota/trust"
)

// SignRequest numbers and signs a request, as the payload that Inbox.Accept takes.
func (r *Repository) SignRequest(request protocol.Request) ([]byte, error) {
	a, err := r.current()
	if err != nil {
		return nil, err
	}
	request.Number = r.Next()
	return online.Seal(trust.Request, request, a.onlineKey)
}

// Scratch is a folder with the blobs of one attachment, and an fs.FS of them. They stay out of
// the Repository, which keeps, backs up and replicates everything. Nothing in it is synced.
type Scratch string

// Put stores each content as a blob.
func (s Scratch) Put(contents [][]byte) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	for _, content := range contents {
		file := filepath.Join(string(s), blob.Sum(content).String())
		if err := os.WriteFile(file, blob.Encode(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Open takes a blob's path in a repository.
func (s Scratch) Open(name string) (fs.File, error) {
	hash, err := blob.ParseHash(path.Base(name))
	if err != nil || hash.Path() != name {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.Open(filepath.Join(string(s), hash.String()))
}
