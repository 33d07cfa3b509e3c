package update

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"edged/internal/protocol"
)

// Import installs the release in a bundle, as if it had been assigned and fetched. device is this
// device's ID, and ctx the daemon's life. A build of edged itself is still activating when Import returns.
func (u *Updater) Import(ctx context.Context, device string, from io.Reader) (protocol.Update, error) {
	return u.importBundle(ctx, device, from, false)
}

// Accept is Import for a release whose answers may differ in any way, even one that has failed here for them.
func (u *Updater) Accept(ctx context.Context, device string, from io.Reader) (protocol.Update, error) {
	return u.importBundle(ctx, device, from, true)
}

const acceptHint = "; if that is meant, run 'edged import --accept' on the bundle"

func (u *Updater) importBundle(ctx context.Context, device string, from io.Reader, anyAnswers bool) (protocol.Update, error) {
	bundle, err := u.store.OpenBundle(ctx, device, from)
	if err != nil {
		return protocol.Update{}, err
	}
	bundle.AnyAnswers = anyAnswers
	failure, failed := u.ledger.Failed(bundle.Assigned)
	if failed && failure.Gate != "" {
		return protocol.Update{}, fmt.Errorf("%s has failed here: %s%s", bundle.Release, failure.Reason, acceptHint)
	}
	if failed {
		return protocol.Update{}, fmt.Errorf("%s has failed here, and only a new bundle makes the device try it again: %s", bundle.Release, failure.Reason)
	}
	if err := u.checkBuild(bundle.Name); err != nil {
		return protocol.Update{}, err
	}
	j := u.takeOver(&job{Assigned: bundle.Assigned, local: true, importing: true, state: protocol.Fetching})
	defer raise(u.wake) // an assigned release that it pushed aside may have its turn again
	u.staging.Lock()
	defer u.staging.Unlock()
	u.install(ctx, ctx, j, bundle.Stage)

	u.mu.Lock()
	defer u.mu.Unlock()
	j.importing = false
	update := u.describe(j)
	if update.Gate != "" {
		update.Reason += acceptHint
	}
	if update.State != protocol.Serving && !j.busy {
		return protocol.Update{}, fmt.Errorf("%s: %s", j.Release, cmp.Or(update.Reason, errOvertaken.Error()))
	}
	return update, nil
}

// takeOver makes j the job for its model, unless the controller is waiting for the same release by a later order.
func (u *Updater) takeOver(j *job) *job {
	u.mu.Lock()
	defer u.mu.Unlock()
	i := slices.IndexFunc(u.jobs, func(old *job) bool { return old.Name == j.Name })
	if i < 0 {
		u.jobs = append(u.jobs, j)
		return j
	}
	old := u.jobs[i]
	if old.abandon != nil {
		old.abandon()
	}
	if old.Release != j.Release || old.local || old.state == protocol.Failed || old.Order < j.Order {
		u.jobs[i] = j
	}
	return u.jobs[i]
}
