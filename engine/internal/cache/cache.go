// Package cache keeps what the engine has learnt about this machine. All of it can be
// learnt again, so a file that is missing, damaged or unwritable is never an error.
package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// maxBytes bounds one file.
const maxBytes = 256 << 20

// File is one entry. Content of another Version is ignored.
type File struct {
	Name    string
	Version int
}

// Dir is $EDGED_CACHE_DIR, or systemd's $CACHE_DIRECTORY, or edged's folder in the user's cache. It is "" if there is none.
func Dir() string {
	for _, variable := range []string{"EDGED_CACHE_DIR", "CACHE_DIRECTORY"} {
		if dir, _, _ := strings.Cut(os.Getenv(variable), ":"); dir != "" {
			return dir
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "edged")
	}
	return ""
}

// header has a digest because drivers trust a pipeline cache, and crash on a damaged one.
func (f File) header(content []byte) []byte {
	return fmt.Appendf(nil, "edged-cache %d %x\n", f.Version, sha256.Sum256(content))
}

// Read returns what was last written, or nil.
func (f File) Read() []byte {
	path := filepath.Join(Dir(), f.Name)
	if info, err := os.Stat(path); Dir() == "" || err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil
	}
	data, _ := os.ReadFile(path)
	if _, content, _ := bytes.Cut(data, []byte("\n")); bytes.HasPrefix(data, f.header(content)) {
		return content
	}
	return nil
}

// Write replaces the content in one step, and reports whether it could.
func (f File) Write(content []byte) bool {
	if Dir() == "" || len(content) > maxBytes || os.MkdirAll(Dir(), 0o700) != nil {
		return false
	}
	temporary, err := os.CreateTemp(Dir(), "."+f.Name+"-*")
	if err != nil {
		return false
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(append(f.header(content), content...))
	return temporary.Close() == nil && err == nil && os.Rename(temporary.Name(), filepath.Join(Dir(), f.Name)) == nil
}
