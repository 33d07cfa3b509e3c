package selfupdate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"edged/agent/internal/events"
	"edged/internal/backoff"
	"edged/internal/format"
)

const (
	trialPoll = 500 * time.Millisecond
	// A build that runs this long starts its count of crashes again.
	steadyAfter = 10 * time.Minute
)

// Config is what a Keeper needs of the daemon.
type Config struct {
	StateDir string
	Version  string // of this process
	// Healthy says why the daemon is not well and connected, given the models that served before the update.
	Healthy func(ctx context.Context, models []string) error
	// FailedSelfTest is optional, and is as in serving.Registry.
	FailedSelfTest func(model string) (failure string, everywhere bool)
	Restart        func() // asks the daemon to stop and Relaunch
	Events         *events.Bus
	Log            *slog.Logger
}

// Keeper is the running daemon's part: it stages builds, and judges its own trial.
type Keeper struct {
	Config
	folder   folder
	digest   string // of this process; empty if it is the packaged one
	packaged string // the launcher's version

	installing sync.Mutex
	judged     chan struct{} // closed unless this process is on trial

	mu       sync.Mutex
	record   record
	unusable error // why the record must not be written
}

// Open reads the record. A damaged one is started afresh, and one from a newer release is left alone.
func Open(config Config) *Keeper {
	k := &Keeper{Config: config, folder: folderIn(config.StateDir), digest: os.Getenv(envDigest), packaged: config.Version, judged: make(chan struct{})}
	if Launched() {
		k.packaged = os.Getenv(envPackaged)
	}
	var err error
	if k.record, err = k.folder.load(); errors.Is(err, format.ErrNewer) {
		k.unusable = err
	}
	if !k.runs(k.record.Trial) {
		close(k.judged)
	}
	return k
}

func (k *Keeper) runs(b *Build) bool { return b != nil && b.Digest == k.digest }

func (k *Keeper) snapshot() record {
	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.record
	r.Failures = slices.Clone(r.Failures)
	return r
}

// change takes effect only if it is saved.
func (k *Keeper) change(edit func(*record)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.record
	next.Failures = slices.Clone(next.Failures)
	edit(&next)
	if k.unusable != nil {
		return k.unusable
	}
	err := k.folder.save(next)
	if err == nil {
		k.record = next
	}
	return err
}

// OnTrial reports whether this process has yet to pass its trial.
func (k *Keeper) OnTrial() bool { return k.runs(k.snapshot().Trial) }

// Accepted is the digest of the last build that passed its trial, if it or a package at least as new runs.
func (k *Keeper) Accepted() string {
	if b := k.snapshot().Current; k.runs(b) || b != nil && k.digest == "" && Compare(b.Version, k.packaged) <= 0 {
		return b.Digest
	}
	return ""
}

// Problem describes the latest rollback, until a later build or package makes it history.
func (k *Keeper) Problem() error {
	r := k.snapshot()
	if len(r.Failures) == 0 {
		return nil
	}
	if last := r.Failures[len(r.Failures)-1]; Compare(last.Version, k.Version) > 0 {
		return last.err()
	}
	return nil
}

func (f failure) err() error {
	return fmt.Errorf("edged %s was rolled back: %s", f.Version, f.Reason)
}

// Install returns nil once b runs and has passed its trial. That takes a restart, which
// ends ctx; the same call in the next process then gives the verdict. A build that failed
// is tried again only in another rollout. models are those that must still load.
func (k *Keeper) Install(ctx context.Context, b Build, program string, deadline time.Duration, models []string) error {
	k.installing.Lock()
	defer k.installing.Unlock()
	select {
	case <-k.judged:
	case <-ctx.Done():
		return ctx.Err()
	}
	r := k.snapshot()
	if i := slices.IndexFunc(r.Failures, func(f failure) bool { return f.Build == b }); i >= 0 {
		return r.Failures[i].err()
	}
	var err error
	switch order := Compare(b.Version, k.packaged); {
	case k.Accepted() == b.Digest:
		return k.change(func(r *record) { r.Current = &b }) // a later failure belongs to this rollout
	case order < 0:
		return errOvertaken(k.packaged)
	case order == 0:
		if err = k.change(func(r *record) { r.accept(b); r.Previous = nil }); k.digest == "" {
			return err
		}
	default:
		if err = k.folder.stage(ctx, b, program); err == nil {
			passing := k.passing(models)
			err = k.change(func(r *record) {
				r.Trial, r.Deadline, r.Models, r.Starts = &b, deadline, models, 0
				r.Passing = passing
			})
		}
	}
	k.folder.collect(k.snapshot(), k.packaged)
	if err != nil {
		return err
	}
	k.announce(b, "restarting", "restarting as edged "+b.Version)
	k.Restart()
	<-ctx.Done()
	return ctx.Err()
}

// Run judges this process if it is on trial, which it passes by being healthy for the length of soak.
func (k *Keeper) Run(ctx context.Context, soak time.Duration) {
	if err := k.Problem(); err != nil {
		k.Events.Publish(events.Event{Kind: "agent", State: "rolled_back", Message: err.Error()})
	}
	if r := k.snapshot(); k.runs(r.Trial) && !k.try(ctx, r, soak) {
		return
	}
	if backoff.Sleep(ctx, steadyAfter) {
		k.Stopped(nil)
	}
}

func (k *Keeper) try(ctx context.Context, r record, soak time.Duration) (passed bool) {
	go reapWarden()
	began := time.Now()
	lastProblem, wellSince := errors.New("it was never checked"), began
	for tick := time.Tick(trialPoll); time.Since(began) < r.Deadline; {
		check, cancel := context.WithDeadline(ctx, began.Add(r.Deadline))
		err := k.Healthy(check, r.Models)
		if wrong := k.miscomputes(r); wrong != "" {
			cancel()
			k.fail(r, wrong)
			return false
		}
		if err == nil && time.Since(wellSince) >= soak {
			err = k.change(func(r *record) { r.accept(*r.Trial); r.Starts = 1 })
			passed = err == nil
		}
		if err != nil && check.Err() == nil {
			lastProblem, wellSince = err, time.Now()
		}
		cancel()
		if passed {
			k.folder.collect(k.snapshot(), k.packaged)
			k.announce(*r.Trial, "serving", "edged "+r.Trial.Version+" passed its trial")
			close(k.judged)
			return true
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return false
		}
	}
	k.fail(r, fmt.Sprintf("it was not healthy and connected within %s: %s", r.Deadline, lastProblem))
	return false
}

// fail ends the trial, and goes back.
func (k *Keeper) fail(r record, reason string) {
	if err := k.change(func(r *record) { r.reject(reason) }); err != nil {
		k.Log.Error("cannot record a failed trial, which the launcher will count", "cause", err)
	}
	k.announce(*r.Trial, "restarting", failure{*r.Trial, reason}.err().Error())
	k.Restart()
}

// Stopped notes that this process did not crash. A build on trial is not excused for an error,
// but one that passed is: its error, such as a bad configuration, would stop any build.
func (k *Keeper) Stopped(cause error) {
	switch r := k.snapshot(); {
	case !k.runs(r.chosen()):
	case r.Trial == nil:
		_ = k.change(func(r *record) { r.Starts = 0 }) // on a full disk, starts were not counted either
	case cause == nil:
		_ = k.change(func(r *record) { r.Starts = max(r.Starts-1, 0) })
	}
}

func (k *Keeper) announce(b Build, state, message string) {
	k.Log.Info(message)
	k.Events.Publish(events.Event{Kind: "agent", Version: b.Version, State: state, Message: message})
}
