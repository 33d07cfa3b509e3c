package update

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/ota/tail"
)

const (
	bundleSuffix = ".edged"
	// Mounting a disk over the folder, or writing to it from another machine, raises no event.
	rescanEvery = 15 * time.Second
	// A bundle that was refused gets another try this much later, in case the cause has passed.
	reofferAfter = 5 * time.Minute
	eventGap     = 100 * time.Millisecond
)

// offer is what became of a file in the drop folder.
type offer struct {
	tail.Stamp
	refused time.Time // zero if it was taken
}

// WatchFolder imports each bundle that appears or changes in dir, until ctx ends. It changes nothing there.
func (u *Updater) WatchFolder(ctx context.Context, dir string, device func() (string, error)) {
	changed := make(chan struct{}, 1)
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		go drain(watcher, changed)
	}
	offers := map[string]offer{}
	for rescan := time.Tick(rescanEvery); ; time.Sleep(eventGap) {
		if watcher != nil {
			_ = watcher.Add(dir) // it may not exist yet, or have been replaced
		}
		u.scan(ctx, dir, device, offers)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-rescan:
		}
	}
}

// drain takes an error, which may mean lost events, as one more reason to look.
func drain(watcher *fsnotify.Watcher, changed chan struct{}) {
	for open := true; open; raise(changed) {
		select {
		case _, open = <-watcher.Events:
		case _, open = <-watcher.Errors:
		}
	}
}

func (u *Updater) scan(ctx context.Context, dir string, device func() (string, error), offers map[string]offer) {
	for path := range offers {
		if _, err := tail.StampOf(path); err != nil {
			delete(offers, path)
			u.config.Problems.Clear(problem.Bundle, path)
		}
	}
	entries, _ := os.ReadDir(dir) // a disk that is not mounted yet
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		stamp, err := tail.StampOf(path)
		if err != nil || strings.HasPrefix(entry.Name(), ".") || !strings.EqualFold(filepath.Ext(path), bundleSuffix) {
			continue
		}
		if last, seen := offers[path]; seen && last.Stamp == stamp && (last.refused.IsZero() || time.Since(last.refused) < reofferAfter) {
			continue
		}
		var update protocol.Update
		stamp, err = tail.Read(ctx, path, func(from io.Reader) error {
			id, err := device()
			if err == nil {
				update, err = u.Import(ctx, id, from)
			}
			return err
		})
		if ctx.Err() != nil {
			return
		}
		if offers[path] = (offer{Stamp: stamp}); err != nil {
			offers[path], err = offer{stamp, time.Now()}, fmt.Errorf("the bundle %s was refused: %w", path, err)
		} else {
			u.config.Log.Info("imported a bundle", "file", path, "model", update.Model, "version", update.Version)
		}
		u.config.Problems.Set(problem.Bundle, path, err)
	}
}
