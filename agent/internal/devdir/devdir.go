// Package devdir serves the unsigned releases in a folder, and follows edits to them.
package devdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/internal/protocol/problem"
	"edged/release/manifest"
	"edged/release/weights"
)

const (
	// Nothing says that a copy has finished, so a scan waits for this much quiet.
	quiet = 200 * time.Millisecond
	// Catches what no watch reports, such as a change behind a symbolic link.
	rescanEvery  = 5 * time.Second
	longestRetry = 5 * time.Minute
)

// Folder keeps a registry in step with a folder. It is for one goroutine.
type Folder struct {
	root     string
	models   *serving.Registry
	watcher  *fsnotify.Watcher          // nil if the kernel has none to spare
	tried    map[string]string          // by subfolder, the fingerprint last loaded or refused
	serves   map[string]string          // by subfolder, the model it provides
	external map[string]externalWeights // by subfolder
	retries  map[string]retry           // by subfolder, for a failure that may pass by itself
}

type retry struct {
	at   time.Time
	wait time.Duration
}

// externalWeights are the files that a release's models named when they had this stamp.
type externalWeights struct {
	stamp string
	paths []string
}

// Open loads what root holds. A bad release becomes a problem in the registry.
func Open(ctx context.Context, root string, models *serving.Registry, log *slog.Logger) *Folder {
	f := &Folder{root: filepath.Clean(root), models: models, tried: map[string]string{}, serves: map[string]string{},
		external: map[string]externalWeights{}, retries: map[string]retry{}}
	var err error
	if f.watcher, err = fsnotify.NewWatcher(); err != nil {
		log.Warn("cannot watch the models folder, so changes take longer to show", "cause", err, "rescan", rescanEvery)
	}
	f.scan(ctx)
	if len(f.tried) == 0 {
		log.Info("no models yet: add a subfolder with a "+manifest.FileName, "folder", root)
	}
	return f
}

// Follow reloads what changes, until ctx ends.
func (f *Folder) Follow(ctx context.Context) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if f.watcher != nil {
		defer f.watcher.Close()
		events, overflows = f.watcher.Events, f.watcher.Errors
	}
	next, scanned := time.NewTimer(rescanEvery), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-next.C:
			f.scan(ctx)
			next.Reset(rescanEvery)
			scanned = time.Now()
			continue
		case <-events:
		case <-overflows:
		}
		// A file that never stops changing must not put the scan off for ever.
		if time.Since(scanned) < 2*rescanEvery {
			next.Reset(quiet)
		}
	}
}

func (f *Folder) scan(ctx context.Context) {
	f.watch(f.root)
	entries, err := os.ReadDir(f.root)
	f.models.Problems.Set(problem.Folder, f.root+"/", err) // the root may also be a release, with a problem of its own
	if err != nil {
		return
	}
	dirs := []string{f.root} // which may itself be a release
	for _, entry := range entries {
		if entry.Name()[0] != '.' && (entry.IsDir() || entry.Type() == fs.ModeSymlink) {
			dirs = append(dirs, filepath.Join(f.root, entry.Name()))
			f.watch(dirs[len(dirs)-1])
		}
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, manifest.FileName))
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	})
	for dir := range f.tried {
		if !slices.Contains(dirs, dir) {
			f.withdraw(dir)
			f.models.Problems.Clear(problem.Folder, dir)
			delete(f.tried, dir)
			delete(f.external, dir)
			delete(f.retries, dir)
		}
	}
	for _, dir := range dirs {
		if ctx.Err() == nil {
			f.refresh(ctx, dir)
		}
	}
}

func (f *Folder) refresh(ctx context.Context, dir string) {
	m, err := manifest.Load(dir)
	if err == nil {
		err = f.checkUnique(dir, m.Name)
	}
	state := ""
	if err == nil {
		again, planned := f.retries[dir]
		if state = f.fingerprint(dir, m); state == f.tried[dir] && (!planned || time.Now().Before(again.at)) {
			return
		}
		err = f.models.Activate(ctx, serving.Source{Dir: dir, Name: m.Name}, nil)
		if delete(f.retries, dir); errors.Is(err, worker.ErrUnavailable) {
			wait := min(max(2*again.wait, quiet), longestRetry)
			f.retries[dir] = retry{time.Now().Add(wait), wait}
		}
	}
	f.tried[dir] = state
	switch {
	case err == nil && f.serves[dir] != m.Name:
		f.withdraw(dir)
		f.serves[dir] = m.Name
	case err != nil && f.serves[dir] != "":
		err = fmt.Errorf("%s keeps serving as it was, since %s cannot be loaded: %w", f.serves[dir], dir, err)
	case err != nil:
		err = fmt.Errorf("%s cannot be loaded: %w", dir, err)
	}
	if ctx.Err() == nil {
		f.models.Problems.Set(problem.Folder, dir, err)
	}
}

func (f *Folder) checkUnique(dir, name string) error {
	for other, served := range f.serves {
		if served == name && other != dir {
			return fmt.Errorf("%s already provides a model named %s: rename one of them", other, name)
		}
	}
	return nil
}

func (f *Folder) withdraw(dir string) {
	if name, ok := f.serves[dir]; ok {
		f.models.Remove(name)
		delete(f.serves, dir)
	}
}

// fingerprint changes when any file of the release does. Finding the external
// weights means reading the models, so that is redone only when they change.
func (f *Folder) fingerprint(dir string, m *manifest.Manifest) string {
	paths := []string{filepath.Join(dir, manifest.FileName)}
	for _, file := range m.Files() {
		paths = append(paths, filepath.Join(dir, file))
	}
	own := f.stamp(paths)
	if f.external[dir].stamp != own {
		found := externalWeights{stamp: own}
		for _, variant := range m.Variants {
			for _, model := range variant.Files() {
				names, _ := weights.Named(filepath.Join(dir, model)) // loading reports an unreadable model
				for _, name := range names {
					found.paths = append(found.paths, filepath.Join(dir, filepath.Dir(model), name))
				}
			}
		}
		f.external[dir] = found
	}
	return own + f.stamp(f.external[dir].paths)
}

// stamp changes when one of the files does, even if a copy keeps the old time.
func (f *Folder) stamp(paths []string) string {
	var text []byte
	for _, path := range paths {
		f.watch(filepath.Dir(path))
		var info syscall.Stat_t
		err := syscall.Stat(path, &info)
		text = fmt.Appendln(text, path, err, info.Ino, info.Size, info.Ctim)
	}
	return string(text)
}

func (f *Folder) watch(dir string) {
	if f.watcher != nil {
		_ = f.watcher.Add(dir) // the periodic scan covers what cannot be watched
	}
}
