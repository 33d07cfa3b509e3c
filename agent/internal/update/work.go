package update

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"edged/agent/internal/worker"
	"edged/internal/governor"
	"edged/internal/wire"
	"edged/ota"
)

// ErrLink marks a failure of the connection rather than of what came over it.
var ErrLink = errors.New("the transfer was interrupted")

func (u *Updater) work(ctx context.Context) {
	for ctx.Err() == nil {
		j, due := u.next()
		var timer <-chan time.Time
		if j != nil {
			if u.settle() {
				continue
			}
			if !due.After(time.Now()) {
				u.attempt(ctx, j)
				continue
			}
			timer = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
		case <-u.wake:
		case <-timer:
		}
	}
}

// next returns the unfinished job that is due first, of those that can be done now.
func (u *Updater) next() (first *job, due time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, j := range u.jobs {
		if !j.finished() && !j.local && !j.busy && (j.remove || u.online.Err() == nil) && (first == nil || j.due.Before(due)) {
			first, due = j, j.due
		}
	}
	return first, due
}

// settle finishes the jobs whose release already serves, so that none waits behind a download.
func (u *Updater) settle() (found bool) {
	u.switching.Lock()
	defer u.switching.Unlock()
	report := u.config.Host.Report()
	u.mu.Lock()
	served := slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool { return j.finished() || j.remove || !report.Serves(j.Digest) })
	u.mu.Unlock()
	for _, j := range served {
		u.set(j, wire.Serving, nil)
	}
	return len(served) > 0
}

func (u *Updater) attempt(ctx context.Context, j *job) {
	u.staging.Lock()
	defer u.staging.Unlock()
	u.mu.Lock()
	online, source, current := u.online, u.source, slices.Contains(u.jobs, j) && !j.finished()
	u.mu.Unlock()
	switch unfit := u.checkBuild(j.Name); {
	case !current: // an import has done it meanwhile
	case j.remove:
		u.remove(j)
	case unfit != nil:
		u.set(j, wire.Failed, unfit)
	default:
		u.install(ctx, online, j, func(ctx context.Context, options ota.StageOptions) error {
			settings := u.config.Settings()
			pace := newPacer(func() int64 { return u.config.Settings().MaxRate })
			if settings.Mirror != "" {
				m := newMirror(settings.Mirror, u.config.Log)
				defer m.close()
				options.Mirror = pace.limit(m.fetch)
			}
			return u.store.StageWith(ctx, pace.limit(source), j.Release, options)
		})
	}
}

// install needs u.staging. It stages the job's release for as long as supply lasts, and activates it.
func (u *Updater) install(ctx, supply context.Context, j *job, stage func(context.Context, ota.StageOptions) error) {
	u.collect() // on a full disk, this may be what makes room
	defer u.collect()
	supply, abandon := context.WithCancel(supply)
	defer abandon()
	defer context.AfterFunc(ctx, abandon)()
	u.mu.Lock()
	if j.abandon = abandon; !slices.Contains(u.jobs, j) {
		abandon()
	}
	u.mu.Unlock()

	err := stage(supply, ota.StageOptions{Progress: u.progressOf(j), MemoryBytes: int64(governor.Usable(u.config.Host.Report().MemoryTotalBytes))})
	switch {
	case errors.Is(err, ErrLink) || supply.Err() != nil:
		u.set(j, wire.Delayed, ErrLink)
	case errors.Is(err, syscall.ENOMEM): // more than the device has at all
		u.set(j, wire.Failed, err)
	case err != nil:
		u.set(j, wire.Refused, err)
	case wire.AgentArch(j.Name) != "":
		u.installBuild(ctx, j)
	default:
		u.activate(ctx, j)
	}
}

func (u *Updater) activate(ctx context.Context, j *job) {
	u.switching.Lock()
	defer u.switching.Unlock()
	if u.serving(j.Name) == j.Release {
		u.set(j, wire.Serving, nil)
		return
	}
	u.set(j, wire.Activating, nil)
	commit := func() error { return u.ledger.Commit(j.Assigned) }
	if u.config.Settings().Trial > 0 {
		commit = func() error { return u.ledger.Try(j.Assigned) }
		if interrupted, err := u.ledger.Start(j.Assigned); err != nil {
			u.set(j, wire.Refused, err)
			return
		} else if interrupted >= maxDeaths {
			u.giveUp(ctx, j.Assigned, fmt.Errorf("edged died, or lost power, %d times while loading it", interrupted))
			return
		}
	}
	var commitErr error
	err := u.config.Host.Activate(ctx, u.locate(j.Release), func() error {
		commitErr = commit()
		return commitErr
	})
	if errors.Is(err, worker.ErrUnavailable) && !lacksResources(err) {
		j.losses++
	}
	switch {
	case err == nil:
		u.counted[j.Name] = true
		u.set(j, wire.Serving, nil)
		u.forgetProblems(j.Name)
		raise(u.wakeJudge)
	case ctx.Err() != nil || commitErr != nil || mayPass(err) && j.losses < maxCrashes:
		_ = u.ledger.Stop(j.Name) // at worst, this attempt counts as a crash
		u.set(j, wire.Refused, err)
	default:
		u.giveUp(ctx, j.Assigned, err)
	}
}

// checkBuild refuses a build of edged that this device cannot take. It passes any model.
func (u *Updater) checkBuild(name string) error {
	if arch := wire.AgentArch(name); arch != "" && (arch != runtime.GOARCH || u.config.InstallBuild == nil) {
		return fmt.Errorf("this device cannot update itself to a build for %s", arch)
	}
	return nil
}

func (u *Updater) installBuild(ctx context.Context, j *job) {
	u.set(j, wire.Activating, nil)
	busy := func(is bool) {
		u.mu.Lock()
		defer u.mu.Unlock()
		j.busy = is
		raise(u.wake)
	}
	busy(true)
	u.builds.Go(func() {
		defer busy(false)
		switch err := u.config.InstallBuild(ctx, u.locate(j.Release), j.Rollout); {
		case ctx.Err() != nil:
		case err == nil:
			u.set(j, wire.Serving, nil)
		case lacksResources(err):
			u.set(j, wire.Refused, err)
		default:
			u.set(j, wire.Failed, err)
		}
	})
}

// remove needs u.staging.
func (u *Updater) remove(j *job) {
	u.switching.Lock()
	defer u.switching.Unlock()
	u.collect() // on a full disk, this may be what makes room
	if err := u.ledger.Remove(j.Name); err != nil {
		u.set(j, wire.Refused, fmt.Errorf("cannot remove the model: %w", err))
		return
	}
	if u.serving(j.Name) != (ota.Release{}) {
		u.config.Remove(j.Name)
	}
	u.config.SetProblem(j.Name, nil)
	u.collect()
	u.set(j, wire.Serving, nil)
}

func lacksResources(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE, syscall.ENFILE}, errno)
}

// mayPass tells a failure of the moment from one of the release.
func mayPass(err error) bool { return lacksResources(err) || errors.Is(err, worker.ErrUnavailable) }

// collect needs u.staging.
func (u *Updater) collect() {
	var wanted []ota.Release
	u.mu.Lock()
	for _, j := range u.jobs {
		if j.state != wire.Failed {
			wanted = append(wanted, j.Release)
		}
	}
	u.mu.Unlock()
	if err := u.store.Collect(wanted); err != nil {
		u.config.Log.Warn("cannot delete old releases", "error", err)
	}
}
