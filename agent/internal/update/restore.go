package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/internal/backoff"
	"edged/internal/task/selftest"
	"edged/internal/wire"
	"edged/ota"
)

// The subject of a problem with the store. The space keeps it apart from models' names.
const storeSubject = "stored releases"

// Restore verifies the installed releases again and loads them. Run keeps trying those that fail.
func (u *Updater) Restore(ctx context.Context) {
	if !u.restore(ctx) {
		raise(u.wakeRestorer)
	}
}

func (u *Updater) keepRestoring(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-u.wakeRestorer:
		}
		for delay := (backoff.Delay{First: 2 * time.Second, Longest: 5 * time.Minute}); delay.Sleep(ctx) && !u.restore(ctx); {
			continue
		}
	}
}

// restore reports whether every installed release now serves.
func (u *Updater) restore(ctx context.Context) (all bool) {
	u.switching.Lock()
	defer u.switching.Unlock()
	all = true
	for _, r := range u.installed() {
		if u.serving(r.Name) == r {
			continue
		}
		err := u.resume(ctx, r)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			all, err = false, fmt.Errorf("%s is installed but cannot be loaded: %w", r, err)
		}
		u.config.SetProblem(r.Name, err)
	}
	return all
}

// resume goes on with a trial that a restart interrupted, or else only loads r.
func (u *Updater) resume(ctx context.Context, r ota.Release) error {
	trials := u.ledger.Trials()
	i := slices.IndexFunc(trials, func(a ota.Assigned) bool { return a.Release == r })
	if i < 0 {
		return u.load(ctx, r, nil)
	}
	var err error
	if !u.counted[r.Name] {
		u.counted[r.Name] = true
		// On a full disk the start goes uncounted, which must not keep the model from serving.
		if interrupted, _ := u.ledger.Start(trials[i]); interrupted >= maxDeaths {
			err = fmt.Errorf("edged died, or lost power, %d times during its trial", interrupted)
		}
	}
	if err == nil {
		err = u.config.Host.Activate(ctx, u.locate(r), func() error { return nil })
	}
	switch j := u.jobFor(r); {
	case err == nil && j != nil:
		u.set(j, wire.Serving, nil)
	case err != nil && ctx.Err() == nil:
		u.giveUp(ctx, trials[i], err)
		if u.serving(r.Name) == (ota.Release{}) {
			if installed := u.installed(); !slices.Contains(installed, r) {
				return err
			}
			return u.load(ctx, r, nil)
		}
	}
	return nil
}

// load serves a release that has served before, and so has nothing better behind it. If its
// self-test now fails on every back end, the likely cause is a newer engine that corrects a result.
func (u *Updater) load(ctx context.Context, r ota.Release, commit func() error) error {
	if commit == nil {
		commit = func() error { return nil }
	}
	located := u.locate(r)
	err := u.config.Host.Activate(ctx, located, commit)
	if !errors.Is(err, selftest.ErrWrong) {
		return err
	}
	u.config.Warn("self-test of "+r.Name, fmt.Errorf("%s serves although it no longer passes its self-test: check its answers (%w)", r, err))
	located.SelfTests = nil
	return u.config.Host.Activate(ctx, located, commit)
}

// installed needs u.switching.
func (u *Updater) installed() []ota.Release {
	releases, err := u.store.Installed()
	u.damaged = err != nil
	u.config.SetProblem(storeSubject, err)
	return releases
}

// forgetProblems is for after a model has taken a new release, which may have replaced a damaged one.
func (u *Updater) forgetProblems(model string) {
	u.config.Warn("self-test of "+model, nil)
	if u.damaged {
		u.installed()
	}
}
