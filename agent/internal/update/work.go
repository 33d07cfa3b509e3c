package update

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/worker"
	"edged/internal/protocol"
	"edged/ota"
)

// ErrLink marks a failure of the connection rather than of what came over it.
var ErrLink = errors.New("the transfer was interrupted")

func (u *Updater) keepWorking(ctx context.Context) {
	for ctx.Err() == nil {
		busy, due := u.work(ctx)
		if busy {
			continue
		}
		select {
		case <-ctx.Done():
		case <-u.wake:
		case <-time.After(time.Until(due)):
		}
	}
}

// work does one thing, or else says when the next is due. What needs no download goes first.
func (u *Updater) work(ctx context.Context) (busy bool, due time.Time) {
	u.plan()
	j, jobDue := u.next()
	damaged, repairDue, repairable := u.nextRepair()
	now := time.Now()
	switch {
	case u.settle(ctx):
	case u.mayCollect.Swap(false):
		u.staging.Lock()
		u.collect()
		u.staging.Unlock()
	case j != nil && !jobDue.After(now):
		u.attempt(ctx, j)
	case repairable && !repairDue.After(now):
		u.repair(ctx, damaged)
	case !u.scrubDue.After(now):
		u.scrub()
	default:
		due = u.scrubDue
		if j != nil && jobDue.Before(due) {
			due = jobDue
		}
		if repairable && repairDue.Before(due) {
			due = repairDue
		}
		return false, due
	}
	return true, now
}

// next returns the unfinished job that is due first, of those that can be done now.
func (u *Updater) next() (first *job, due time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, j := range u.jobs {
		if !j.finished() && !j.local && !j.busy && u.online.Err() == nil && (first == nil || j.due.Before(due)) {
			first, due = j, j.due
		}
	}
	return first, due
}

// settle finishes the jobs that need no download, and so neither a network nor free disk.
func (u *Updater) settle(ctx context.Context) (found bool) {
	u.mu.Lock()
	open := slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool { return j.finished() || j.local || j.busy })
	u.mu.Unlock()
	for _, j := range open {
		if j.remove {
			u.remove(j)
			found = true
		} else if u.reuse(ctx, j) {
			found = true
		}
	}
	return found
}

// reuse finishes a job whose release serves, or has served and is still stored. It reports whether the job was such.
func (u *Updater) reuse(ctx context.Context, j *job) bool {
	u.switching.Lock()
	defer u.switching.Unlock()
	serves := u.config.Host.Report().Serves(j.Digest)
	e, stored := u.ledger.Holds(j.Release)
	switch {
	case serves && protocol.AgentArch(j.Name) != "":
		u.set(j, protocol.Serving, nil)
		return true
	case !stored || e.Void && !serves:
		return false
	case !u.current(j):
		return true
	case !serves:
		u.set(j, protocol.Activating, nil)
	}
	commit := u.ledger.Commit
	if e.OnTrial || e.Void && u.config.Settings().Trial > 0 {
		commit = u.ledger.Try
	}
	if e.Void { // it goes on serving, and is judged afresh
		health, _ := u.config.Health(j.Name, j.Digest)
		u.trials[j.Release] = &trial{began: time.Now(), lastUp: time.Now(), before: health}
	}
	if err := commit(j.Assigned); err != nil {
		u.set(j, protocol.Refused, err)
		return false
	}
	u.choose(ctx, j.Name)
	switch _, failed := u.ledger.Failed(j.Assigned); {
	case failed:
	case ctx.Err() != nil && u.serving(j.Name) != j.Release:
		u.set(j, protocol.Delayed, errStopping)
	default:
		u.set(j, protocol.Serving, nil)
	}
	u.mayCollect.Store(true)
	u.report()
	raise(u.wakeOverseer)
	return true
}

func (u *Updater) attempt(ctx context.Context, j *job) {
	u.staging.Lock()
	defer u.staging.Unlock()
	u.mu.Lock()
	online, source, current := u.online, u.source, slices.Contains(u.jobs, j) && !j.finished()
	u.mu.Unlock()
	switch unfit := u.checkBuild(j.Name); {
	case !current: // an import has done it meanwhile
	case j.remove: // it came after settle looked
	case unfit != nil:
		u.set(j, protocol.Failed, unfit)
	default:
		u.install(ctx, online, j, func(ctx context.Context, options ota.StageOptions) error {
			return u.download(ctx, source, j.Release, options, u.store.StageWith)
		})
	}
}

// download calls fetch with the mirror and the cap on the rate.
func (u *Updater) download(ctx context.Context, source ota.Source, r ota.Release, options ota.StageOptions,
	fetch func(context.Context, ota.Source, ota.Release, ota.StageOptions) error) error {
	pace := newPacer(func() int64 { return u.config.Settings().MaxRate })
	if address := u.config.Settings().Mirror; address != "" {
		m := newMirror(address, u.config.Log)
		defer m.close()
		options.Mirror = pace.limit(m.fetch)
	}
	return fetch(ctx, pace.limit(source), r, options)
}

func (u *Updater) stageOptions() ota.StageOptions {
	return ota.StageOptions{MemoryBytes: int64(governor.Usable(u.config.Host.Report().MemoryTotalBytes))}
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

	options := u.stageOptions()
	options.Progress = u.progressOf(j)
	err := stage(supply, options)
	switch {
	case errors.Is(err, ErrLink) || supply.Err() != nil:
		u.set(j, protocol.Delayed, ErrLink)
	case errors.Is(err, syscall.ENOMEM): // more than the device has at all
		u.set(j, protocol.Failed, err)
	case err != nil:
		u.set(j, protocol.Refused, err)
	case protocol.AgentArch(j.Name) != "":
		u.installBuild(ctx, j)
	default:
		if shadowed, goesOn := u.shadow(ctx, j); goesOn {
			u.activate(ctx, j, shadowed)
		}
	}
}

var errOvertaken = errors.New("a later order for the model came first")

// errStopping is no verdict on a release: the device takes it up again at its next start.
var errStopping = errors.New("edged is stopping")

// activate switches to a release that has been staged. shadowed is as in Release.
func (u *Updater) activate(ctx context.Context, j *job, shadowed int) {
	u.clearFault(j.Release) // staging has mended it
	if u.reuse(ctx, j) {
		return
	}
	u.switching.Lock()
	defer u.switching.Unlock()
	u.set(j, protocol.Activating, nil)
	commit := u.ledger.Commit
	if u.config.Settings().Trial > 0 {
		commit = u.ledger.Try
		if deaths := u.ledger.Start(j.Assigned); deaths >= maxDeaths {
			u.giveUp(ctx, j.Assigned, fmt.Errorf("edged died, or lost power, %d times while loading it", deaths))
			return
		}
	}
	var commitErr error
	var watch *probation
	located := u.locate(j.Release)
	located.Shadowed = shadowed
	located.AnyAnswers = j.AnyAnswers
	err := u.config.Host.Activate(ctx, located, func() error {
		if shadowed == 0 {
			watch = u.probationFor(j)
		}
		commitErr = errOvertaken
		if u.current(j) {
			commitErr = commit(j.Assigned)
		}
		return commitErr
	})
	if lostWorker(err) {
		j.losses++
	}
	switch {
	case err == nil:
		u.counted[j.Release] = true
		u.probations[j.Release] = watch
		delete(u.trials, j.Release)
		u.set(j, protocol.Serving, nil)
		u.explain(j.Name)
		raise(u.wakeOverseer)
	case ctx.Err() != nil:
		u.ledger.Stop(j.Release)
		u.set(j, protocol.Delayed, errStopping)
	case commitErr != nil || mayPass(err) && j.losses < maxCrashes || u.store.Verify(j.Release) != nil:
		u.ledger.Stop(j.Release)
		u.set(j, protocol.Refused, err)
	default:
		u.giveUp(ctx, j.Assigned, err)
	}
}

// checkBuild refuses a build of edged that this device cannot take. It passes any model.
func (u *Updater) checkBuild(name string) error {
	if arch := protocol.AgentArch(name); arch != "" && (arch != runtime.GOARCH || u.config.InstallBuild == nil) {
		return fmt.Errorf("this device cannot update itself to a build for %s", arch)
	}
	return nil
}

func (u *Updater) installBuild(ctx context.Context, j *job) {
	u.set(j, protocol.Activating, nil)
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
			u.set(j, protocol.Serving, nil)
		case lacksResources(err):
			u.set(j, protocol.Refused, err)
		default:
			u.set(j, protocol.Failed, err)
		}
	})
}

func (u *Updater) remove(j *job) {
	u.switching.Lock()
	defer u.switching.Unlock()
	if !u.current(j) {
		return
	}
	u.ledger.Remove(j.Name, j.Order)
	if u.serving(j.Name) != (ota.Release{}) {
		u.config.Remove(j.Name)
	}
	u.explain(j.Name)
	u.set(j, protocol.Serving, nil)
	u.mayCollect.Store(true)
	u.report()
	raise(u.wakeOverseer)
}

func lostWorker(err error) bool { return errors.Is(err, worker.ErrUnavailable) && !lacksResources(err) }

func lacksResources(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE, syscall.ENFILE, syscall.ENODEV}, errno)
}

// mayPass tells a failure of the moment from one of the release.
func mayPass(err error) bool { return lacksResources(err) || errors.Is(err, worker.ErrUnavailable) }

// collect needs u.staging.
func (u *Updater) collect() {
	var wanted []ota.Release
	u.mu.Lock()
	for _, j := range u.jobs {
		if !j.finished() || protocol.AgentArch(j.Name) != "" && j.state != protocol.Failed {
			wanted = append(wanted, j.Release)
		}
	}
	u.mu.Unlock()
	if err := u.store.Collect(wanted); err != nil {
		u.config.Log.Warn("cannot delete old releases", "error", err)
	}
}
