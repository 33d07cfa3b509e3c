package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/internal/durable"
)

const (
	enrolmentPoll            = 500 * time.Millisecond
	firstRetry, longestRetry = 2 * time.Second, 5 * time.Minute

	enrolHint = "not enrolled: run 'edged enroll --token TOKEN' with a token from 'edgectl token', or try models with --models-dir"

	// Subjects of problems. The space keeps them apart from models' names.
	storeSubject = "stored releases"
	linkSubject  = "fleet link"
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
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = dir.Close()
		return nil, fmt.Errorf("another edged is using %s: stop it, or give another --state-dir", path)
	}
	return dir, nil
}

// followFleet serves what is installed, and then whatever the fleet sends.
// No failure here stops the daemon, since the models that did load must keep answering.
func (d *device) followFleet(ctx context.Context) error {
	var retries sync.WaitGroup
	defer retries.Wait()
	retries.Go(func() { d.meterEvents(ctx) })
	if restore := func() error { return d.restore(ctx) }; !link.Enrolled(d.StateDir) {
		d.Log.Info(enrolHint)
	} else if restore() != nil {
		retries.Go(func() { retry(ctx, restore) })
	}
	d.models.MarkStarted()
	if d.awaitEnrolment(ctx) && d.connect(ctx) != nil {
		retry(ctx, func() error { return d.connect(ctx) })
	}
	return nil
}

func (d *device) installed() []link.Release {
	releases, err := link.Installed(d.StateDir)
	d.models.SetProblem(storeSubject, err)
	return releases
}

// restore verifies and loads each installed release whose model does not serve yet.
func (d *device) restore(ctx context.Context) (failures error) {
	for _, r := range d.installed() {
		err := d.models.Restore(ctx, sourceOf(r))
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			err = fmt.Errorf("%s %s is installed but cannot be loaded: %w", r.Name, r.Version, err)
		}
		d.models.SetProblem(r.Name, err)
		failures = errors.Join(failures, err)
	}
	return failures
}

func sourceOf(r link.Release) serving.Source {
	return serving.Source{Dir: r.Dir, Name: r.Name, Digest: r.Digest}
}

func (d *device) awaitEnrolment(ctx context.Context) bool {
	for !link.Enrolled(d.StateDir) {
		if !pause(ctx, enrolmentPoll) {
			return false
		}
	}
	return true
}

func (d *device) connect(ctx context.Context) error {
	l, err := link.New(d.linkConfig())
	if err == nil {
		d.models.SetProblem(linkSubject, nil)
		d.link.Store(l)
		err = l.Run(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	d.models.SetProblem(linkSubject, err)
	return err
}

// Activate implements link.Host.
func (d *device) Activate(ctx context.Context, r link.Release, commit func() error) error {
	err := d.models.Activate(ctx, sourceOf(r), commit)
	if err == nil && d.models.HasProblem(storeSubject) {
		d.installed() // this release may have replaced the damaged one
	}
	return err
}

// retry repeats what has just failed, ever more slowly, until it succeeds or ctx ends.
func retry(ctx context.Context, attempt func() error) {
	for wait := firstRetry; pause(ctx, wait) && attempt() != nil; {
		wait = min(2*wait, longestRetry)
	}
}

func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
