// Package replica keeps the release repository the same on controllers that share a database.
// The leader copies new files into the database, and the others copy them out.
package replica

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/durable"
)

const (
	filesPerCommit = 200
	// Only these files change in place. They go last, so that they never name what is still missing.
	metadata = "metadata/"
)

// Replica is one controller's copy.
type Replica struct {
	db  *store.DB
	dir string

	mu       sync.Mutex
	revision int64
	shared   map[string]time.Time // when each file that the database holds was last changed here
}

// New returns the replica in dir.
func New(db *store.DB, dir string) *Replica {
	return &Replica{db: db, dir: dir, shared: map[string]time.Time{}}
}

// Pull writes the files that the folder lacks.
func (r *Replica) Pull(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, err := r.db.Files(ctx, r.revision)
	if err != nil {
		return err
	}
	for _, f := range files {
		if !filepath.IsLocal(f.Path) {
			return fmt.Errorf("the database names a file outside the repository: %.200q", f.Path)
		}
		path := filepath.Join(r.dir, f.Path)
		info, err := os.Stat(path)
		if err != nil || info.Size() != f.Size || !r.shared[f.Path].IsZero() || strings.HasPrefix(f.Path, metadata) {
			if info, err = r.fetch(ctx, f.Path); err != nil {
				return err
			}
		}
		r.shared[f.Path], r.revision = info.ModTime(), f.Revision
	}
	return nil
}

func (r *Replica) fetch(ctx context.Context, name string) (fs.FileInfo, error) {
	content, err := r.db.FileContent(ctx, name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, name)
	if err := durable.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := durable.WriteFile(path, content, 0o644); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// Push stores the files that are new or changed here. Only the leader calls it, and only after a Pull.
func (r *Replica) Push(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var content, describing []string
	changed := map[string]time.Time{}
	if err := fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		if info, err := entry.Info(); err != nil || info.ModTime().Equal(r.shared[name]) {
			return err
		} else if changed[name] = info.ModTime(); strings.HasPrefix(name, metadata) {
			describing = append(describing, name)
		} else {
			content = append(content, name)
		}
		return nil
	}); err != nil {
		return err
	}
	for names := range slices.Chunk(append(content, describing...), filesPerCommit) {
		files := make([]store.File, len(names))
		for i, name := range names {
			data, err := os.ReadFile(filepath.Join(r.dir, name))
			if err != nil {
				return err
			}
			files[i] = store.File{Path: name, Content: data}
		}
		revision, err := r.db.PutFiles(ctx, files)
		if err != nil {
			return fmt.Errorf("copy the repository to the database: %w", err)
		}
		r.revision = revision
		for _, name := range names {
			r.shared[name] = changed[name]
		}
	}
	return nil
}
