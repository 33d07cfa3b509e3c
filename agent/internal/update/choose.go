package update

import (
	"context"
	"errors"
	"fmt"
	"time"

	"edged/internal/protocol/problem"
	"edged/ota"
	"edged/ota/ledger"
	"edged/release/selftest"
)

// Outside a trial, workers are looked at this often.
const watchEvery = 3 * time.Second

var errDeleted = errors.New("its files must be fetched again")

// Restore verifies the installed releases again and loads them. Run keeps trying those that fail.
func (u *Updater) Restore(ctx context.Context) { u.oversee(ctx) }

// keepOverseeing is apart from the work on jobs, so that going back never waits for a download.
func (u *Updater) keepOverseeing(ctx context.Context) {
	for {
		var tick <-chan time.Time
		pending := u.oversee(ctx)
		if len(u.ledger.Trials()) > 0 {
			tick = time.After(judgeEvery)
		} else if pending || u.hasWorkers {
			tick = time.After(watchEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-u.wakeOverseer:
		case <-tick:
		}
	}
}

// oversee has each model served by the best release that can. It reports whether something is left to try again.
func (u *Updater) oversee(ctx context.Context) (pending bool) {
	u.switching.Lock()
	defer u.switching.Unlock()
	for _, name := range u.ledger.Models() {
		u.choose(ctx, name)
	}
	u.judgeTrials(ctx)
	unsaved := u.ledger.Flush()
	if unsaved != nil {
		unsaved = fmt.Errorf("cannot record which releases serve, so a restart would undo the latest change: %w", rootCause(unsaved))
	}
	u.config.Problems.Set(problem.Unrecorded, "", unsaved)
	return u.reviewFaults() || unsaved != nil
}

// choose needs u.switching. It goes down a model's choices until one serves, and leaves what serves alone if none can.
func (u *Updater) choose(ctx context.Context, name string) {
	for _, e := range u.ledger.Choices(name) {
		if ctx.Err() != nil {
			return
		}
		if u.rechecking(e.Release) {
			continue
		}
		if u.works(e) {
			u.leaveVoid(e.Release)
			break
		}
		if u.load(ctx, e) {
			break
		}
	}
	u.explain(name)
}

// leaveVoid is for a release that serves.
func (u *Updater) leaveVoid(r ota.Release) {
	if u.ledger.Serving(r) {
		u.mayCollect.Store(true)
		u.report()
		raise(u.wake)
	}
}

// works reports whether a release serves, and has a worker or can be left to get one.
func (u *Updater) works(e ledger.Entry) bool {
	health, serves := u.config.Health(e.Name, e.Digest)
	if !serves || u.blocked(e.Release) {
		delete(u.downSince, e.Release)
		return false
	}
	since, wasDown := u.downSince[e.Release]
	switch {
	case health.Down == "":
		delete(u.downSince, e.Release)
		return true
	case !wasDown:
		u.downSince[e.Release] = time.Now()
		return u.whole(e.Release)
	}
	return e.OnTrial || time.Since(since) < maxDown // a trial passes its own verdict
}

// load reports whether the model's choice is settled: by e serving, or by e failing its trial and the next being chosen.
func (u *Updater) load(ctx context.Context, e ledger.Entry) (settled bool) {
	if !u.mayLoad(e.Release) {
		return false
	}
	wanted := u.wants(e.Release)
	if e.Deleted {
		if wanted {
			u.noteFault(e.Release, errDeleted, true)
		}
		return false
	}
	if !u.whole(e.Release) {
		return false
	}
	onTrial := e.OnTrial && wanted
	if onTrial && !u.counted[e.Release] {
		u.counted[e.Release] = true
		if deaths := u.ledger.Start(e.Assigned); deaths >= maxDeaths {
			u.giveUp(ctx, e.Assigned, fmt.Errorf("edged died, or lost power, %d times during its trial", deaths))
			return true
		}
	}
	located := u.locate(e.Release)
	located.Proven = !onTrial
	err := u.config.Host.Activate(ctx, located, func() error {
		u.leaveVoid(e.Release)
		return nil
	})
	if err == nil {
		delete(u.trials, e.Release)
		u.clearFault(e.Release)
		return true
	}
	if ctx.Err() != nil || !u.whole(e.Release) {
		return false
	}
	losses := u.noteFault(e.Release, err, false)
	// It has passed its self-test here once, so a wrong answer now is the doing of a new build or driver.
	blameless := errors.Is(err, selftest.ErrWrong) || mayPass(err) && losses < maxCrashes
	if onTrial && !blameless {
		u.giveUp(ctx, e.Assigned, err)
		return true
	}
	return false
}

// wants reports whether r is the release that should serve its model.
func (u *Updater) wants(r ota.Release) bool {
	choices := u.ledger.Choices(r.Name)
	return len(choices) > 0 && choices[0].Release == r
}

// explain names what keeps a model from being served as it should.
func (u *Updater) explain(name string) {
	var unloaded, lingering error
	choices := u.ledger.Choices(name)
	for i, e := range choices {
		_, serves := u.config.Health(name, e.Digest)
		if cause := u.blockage(e.Release); i == 0 && cause != nil {
			unloaded = fmt.Errorf("%s is installed but cannot be loaded: %w", e.Release, cause)
		} else if serves && unloaded != nil {
			unloaded = fmt.Errorf("%w; %s serves meanwhile", unloaded, e.Version)
		}
		if serves && e.Void && len(choices) == 1 {
			lingering = fmt.Errorf("%s was rolled back, and still serves because the device has no other release of it", e.Release)
		}
	}
	u.config.Problems.Set(problem.Model, name, unloaded)
	u.config.Problems.Set(problem.Withdrawn, name, lingering)
}

// rootCause leaves out the name of a temporary file, which would make each attempt look like a new problem.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
