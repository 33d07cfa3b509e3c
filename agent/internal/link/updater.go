package link

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"edged/internal/backoff"
	"edged/internal/wire"
	"edged/ota"
)

var retryDelay = backoff.Delay{First: 2 * time.Second, Longest: 5 * time.Minute}

// updater brings the host to its assignment, one release at a time. It outlives
// sessions, so that losing the link does not interrupt an activation.
type updater struct {
	store   *ota.Store
	host    Host
	log     *slog.Logger
	changed signal // raised when a job's state changes
	wake    signal

	mu     sync.Mutex
	jobs   []*job
	online context.Context // ends with the session that source belongs to
	source ota.Source
}

// job is one assigned release. All but Assigned is guarded by the updater's lock.
type job struct {
	ota.Assigned
	state, reason string
	due           time.Time
	delay         backoff.Delay
	abandon       context.CancelFunc // stops its download
}

func newUpdater(store *ota.Store, host Host, log *slog.Logger, changed signal) *updater {
	return &updater{store: store, host: host, log: log, changed: changed, wake: newSignal()}
}

// assign keeps the state of releases that stay assigned, so a failed one is not tried again.
func (u *updater) assign(online context.Context, source ota.Source, releases []ota.Assigned) {
	u.mu.Lock()
	defer u.mu.Unlock()
	var jobs []*job
	for _, release := range releases {
		j := &job{Assigned: release, state: wire.Fetching, delay: retryDelay}
		if i := slices.IndexFunc(u.jobs, func(held *job) bool { return held.Assigned == release }); i >= 0 {
			j = u.jobs[i]
		}
		if j.state == wire.Delayed && online != u.online {
			j.due = time.Time{}
		}
		jobs = append(jobs, j)
	}
	for _, old := range u.jobs {
		if old.abandon != nil && !slices.Contains(jobs, old) {
			old.abandon()
		}
	}
	u.jobs, u.online, u.source = jobs, online, source
	u.wake.raise()
}

func (u *updater) updates() (updates []Update) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, j := range u.jobs {
		updates = append(updates, Update{Model: j.Name, Version: j.Version, Rollout: j.Rollout, State: j.state, Reason: j.reason})
	}
	return updates
}

func (u *updater) run(ctx context.Context) {
	for ctx.Err() == nil {
		j, due := u.next()
		var timer <-chan time.Time
		if j != nil {
			if u.settle() {
				continue
			}
			if !due.After(time.Now()) {
				u.attempt(ctx, j)
				u.collect()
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

// settle finishes the jobs whose release already serves, so that none waits behind
// a download. It runs between attempts, when no activation can change the answer.
func (u *updater) settle() (found bool) {
	report := u.host.Report()
	u.mu.Lock()
	served := slices.DeleteFunc(slices.Clone(u.jobs), func(j *job) bool { return j.state == wire.Serving || !report.Serves(j.Digest) })
	u.mu.Unlock()
	for _, j := range served {
		u.set(j, wire.Serving, nil)
	}
	return len(served) > 0
}

// next returns the unfinished job that is due first, if there is a link to do it over.
func (u *updater) next() (first *job, due time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, j := range u.jobs {
		if j.state != wire.Serving && j.state != wire.Failed && u.online.Err() == nil && (first == nil || j.due.Before(due)) {
			first, due = j, j.due
		}
	}
	return first, due
}

func (u *updater) attempt(ctx context.Context, j *job) {
	u.collect() // on a full disk, this may be what makes room
	if err := u.stage(j); errors.Is(err, errLink) || errors.Is(err, context.Canceled) {
		u.set(j, wire.Delayed, errLink)
		return
	} else if err != nil {
		u.set(j, wire.Refused, err)
		return
	}

	u.set(j, wire.Activating, nil)
	var commitErr error
	err := u.host.Activate(ctx, located(u.store, j.Release), func() error {
		commitErr = u.store.Commit(j.Release)
		return commitErr
	})
	switch {
	case err == nil:
		u.set(j, wire.Serving, nil)
	case ctx.Err() != nil:
	case commitErr != nil || lacksResources(err):
		u.set(j, wire.Refused, err)
	default:
		u.set(j, wire.Failed, err)
	}
}

// stage fails with context.Canceled if the session ends or the job is no longer assigned.
func (u *updater) stage(j *job) error {
	u.mu.Lock()
	ctx, abandon := context.WithCancel(u.online)
	defer abandon()
	if j.abandon = abandon; !slices.Contains(u.jobs, j) {
		abandon()
	}
	source := u.source
	u.mu.Unlock()
	if err := u.store.Stage(ctx, source, j.Release); err != nil {
		return err
	}
	return ctx.Err()
}

func lacksResources(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE, syscall.ENFILE}, errno)
}

func (u *updater) set(j *job, state string, cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	reason, level := "", slog.LevelInfo
	details := []any{"model", j.Name, "version", j.Version}
	if cause != nil {
		// The operator knows the release's files by their own names.
		reason = strings.ReplaceAll(cause.Error(), u.store.Dir(j.Release)+"/", "")
		level, details = slog.LevelWarn, append(details, "reason", reason)
		j.due = time.Now().Add(j.delay.Next())
	}
	if j.state != state || j.reason != reason {
		j.state, j.reason = state, reason
		u.log.Log(context.Background(), level, "update "+state, details...)
		u.changed.raise()
	}
}

func (u *updater) collect() {
	var wanted []ota.Release
	u.mu.Lock()
	for _, j := range u.jobs {
		if j.state != wire.Failed {
			wanted = append(wanted, j.Release)
		}
	}
	u.mu.Unlock()
	if err := u.store.Collect(wanted); err != nil {
		u.log.Warn("cannot delete old releases", "error", err)
	}
}
