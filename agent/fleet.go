package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/update"
	"edged/internal/backoff"
	"edged/internal/disk"
	"edged/internal/durable"
	"edged/internal/protocol/problem"
)

const (
	enrolmentPoll            = 500 * time.Millisecond
	firstRetry, longestRetry = 2 * time.Second, 5 * time.Minute

	enrolHint = "not enrolled: run 'edged enroll --token TOKEN' with a token from 'edgectl token', or try models with --models-dir"
)

// lockStateDir keeps a second daemon from using this device's identity and releases.
func lockStateDir(path string) (io.Closer, error) {
	if err := durable.MkdirAll(path, 0o750); err != nil {
		return nil, fmt.Errorf("create the state folder: %w: give a --state-dir that you can write to", err)
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open the state folder: %w: run as its owner, or give another --state-dir", err)
	}
	// A file system without locks is no reason not to serve.
	if err := disk.TryLock(dir); errors.Is(err, disk.ErrLocked) {
		_ = dir.Close()
		return nil, fmt.Errorf("another edged is using %s: stop it, or give another --state-dir", path)
	}
	return dir, nil
}

// followFleet serves what is installed, and then whatever the fleet sends.
// No failure here stops the daemon, since the models that did load must keep answering.
func (d *device) followFleet(ctx context.Context) error {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { d.meterEvents(ctx) })
	started := sync.OnceFunc(d.models.MarkStarted)
	if !link.Enrolled(d.StateDir) {
		d.Log.Info(enrolHint)
		started()
	}
	if !d.awaitEnrolment(ctx) {
		return nil
	}
	work.Go(func() { d.watchDrift(ctx) })
	var updater *update.Updater
	persist(ctx, func() (err error) {
		defer started()
		updater, err = update.New(d.updateConfig())
		d.problems.Set(problem.Store, "", err)
		if err == nil {
			updater.Restore(ctx)
			d.updates.Store(&updating{updater, ctx})
		}
		return err
	})
	if updater != nil {
		work.Go(func() { updater.Run(ctx) })
		work.Go(func() { d.watchDropFolder(ctx, updater) })
		persist(ctx, func() error { return d.connect(ctx, updater) })
	}
	return nil
}

func (d *device) awaitEnrolment(ctx context.Context) bool {
	for !link.Enrolled(d.StateDir) {
		if !backoff.Sleep(ctx, enrolmentPoll) {
			return false
		}
	}
	return true
}

func (d *device) connect(ctx context.Context, updater *update.Updater) error {
	config := d.linkConfig()
	config.Updater = updater
	config.Requests = d.requestHandlers()
	l, err := link.New(config)
	if err == nil {
		d.problems.Clear(problem.Identity, "")
		d.link.Store(l)
		err = l.Run(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	d.problems.Set(problem.Identity, "", err)
	return err
}

// persist tries, ever more slowly, until it succeeds or ctx ends.
func persist(ctx context.Context, attempt func() error) {
	for wait := firstRetry; attempt() != nil && backoff.Sleep(ctx, wait); {
		wait = min(2*wait, longestRetry)
	}
}
