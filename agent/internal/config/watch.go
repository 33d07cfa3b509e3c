package config

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// An editor may empty the file before it writes, and an empty file is valid.
const quiet = 300 * time.Millisecond

// Path returns chosen, or else the default file.
func Path(chosen string) string { return cmp.Or(chosen, defaultFile()) }

// Watch calls reload for each signal, and once the file has changed and come to rest, until ctx ends.
// It also calls it once at first, for a change made before the watch began.
func Watch(ctx context.Context, path string, signals <-chan os.Signal, reload func(asked bool)) {
	path, _ = filepath.Abs(Path(path)) // without a working folder, nothing is watched
	var changes <-chan fsnotify.Event
	var overflows <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil { // otherwise signals still work
		defer watcher.Close()
		changes, overflows = watcher.Events, watcher.Errors
	}
	var watched map[string]bool
	for settled := time.After(0); ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case change := <-changes:
			if watched[change.Name] {
				settled = time.After(quiet)
			}
			continue
		case <-overflows:
			settled = time.After(quiet)
			continue
		case <-signals:
			asked = true
		case <-settled:
		}
		if watcher != nil {
			watched = watchFolders(watcher, path)
		}
		reload(asked)
	}
}

// watchFolders watches the folder of path, since saving may replace the file, and that of
// the file it links to. For a folder yet to be made it watches the nearest parent.
func watchFolders(watcher *fsnotify.Watcher, path string) map[string]bool {
	watched := map[string]bool{}
	target, _ := filepath.EvalSymlinks(path)
	for _, name := range []string{path, cmp.Or(target, path)} {
		for name != filepath.Dir(name) {
			watched[name], watched[filepath.Dir(name)] = true, true
			if name = filepath.Dir(name); watcher.Add(name) == nil {
				break
			}
		}
	}
	return watched
}
