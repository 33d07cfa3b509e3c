// Package index describes a release's files. The index is what the operator signs.
package index

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"edged/internal/format"
	"edged/ota/internal/blob"
	"edged/release/manifest"
)

const (
	version = 1
	// MaxBytes bounds an encoded index.
	MaxBytes = 1 << 20
	// MaxReleaseBytes bounds the sum of a release's files.
	MaxReleaseBytes = 16 << 30
)

// ErrTooLarge refuses a release over MaxReleaseBytes.
var ErrTooLarge = fmt.Errorf("the release's files are over the limit of %d GiB", MaxReleaseBytes>>30)

// Index lists every file of a release, model.toml included.
type Index struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Files   []File `json:"files"`
}

// File is one file of a release.
type File struct {
	Path   string    `json:"path"`
	Size   int64     `json:"size"`
	SHA256 blob.Hash `json:"sha256"`
	Chunks blob.Hash `json:"chunks"` // of its blob.List
}

// Target is a release's name in TUF metadata.
func Target(name, version string) string { return name + "/" + version + ".json" }

// Path is an index's place in a repository with TUF's consistent snapshots.
func Path(name, version string, digest blob.Hash) string {
	return "targets/" + name + "/" + digest.String() + "." + version + ".json"
}

// Encode returns the bytes whose hash is the release's digest.
func (x Index) Encode() ([]byte, error) { return format.Marshal(version, x) }

// Parse reads an index whose names are all safe to use as paths.
func Parse(data []byte) (Index, error) {
	var x Index
	if err := format.Unmarshal(data, version, &x); err != nil {
		return Index{}, fmt.Errorf("the release's index: %w", err)
	}
	if err := errors.Join(manifest.CheckName(x.Name), manifest.CheckName(x.Version)); err != nil {
		return Index{}, fmt.Errorf("the release's name or version: %w", err)
	}
	seen := map[string]bool{}
	var total int64
	for _, file := range x.Files {
		if !fs.ValidPath(file.Path) || file.Path == "." || seen[file.Path] {
			return Index{}, fmt.Errorf("the release's index has the repeated or unsafe path %.80q", file.Path)
		}
		if file.Size < 0 || file.Size > MaxReleaseBytes-total {
			return Index{}, ErrTooLarge
		}
		seen[file.Path] = true
		total += file.Size
	}
	return x, nil
}

// Size sums the files' sizes.
func (x Index) Size() (total int64) {
	for _, file := range x.Files {
		total += file.Size
	}
	return total
}

// Verify checks the copy of f under dir.
func (f File) Verify(dir string) error {
	stored, err := os.Open(filepath.Join(dir, f.Path))
	if err != nil {
		return err
	}
	defer stored.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(stored, f.Size+1)); err != nil {
		return err
	}
	if blob.Hash(hash.Sum(nil)) != f.SHA256 {
		return fmt.Errorf("%s does not match the signed hash", f.Path)
	}
	return nil
}
