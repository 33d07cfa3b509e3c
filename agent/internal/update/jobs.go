package update

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/ota"
)

const (
	// A download's progress is reported at most this often.
	progressEvery = time.Second
	newGround     = 2 * protocol.MaxWindow * protocol.MaxPiece
)

var retryDelay = backoff.Delay{First: 2 * time.Second, Longest: time.Minute}

// job is one assigned release, or one model to remove. From state on, the updater's lock guards it.
type job struct {
	ota.Assigned
	remove bool
	local  bool // from a bundle, or on trial since before a restart: there is nothing to fetch

	state, reason string
	rolledBack    bool
	gate          string // as in protocol.Update
	comparing     bool   // shadow runs are in progress
	recheck       string // why the earlier release serves again, while it does
	busy          bool   // a build that is being installed
	importing     bool
	done, total   int64
	reported      time.Time
	losses        int // workers lost while loading it
	due           time.Time
	delay         backoff.Delay
	abandon       context.CancelFunc // stops its download
}

func (j *job) finished() bool { return j.state == protocol.Serving || j.state == protocol.Failed }

// Updates says how far the device has come with each release that it was told to serve.
func (u *Updater) Updates() (updates []protocol.Update) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, j := range u.jobs {
		if !j.remove {
			updates = append(updates, u.describe(j))
		}
	}
	return updates
}

func (u *Updater) describe(j *job) protocol.Update {
	update := protocol.Update{Model: j.Name, Version: j.Version, Rollout: max(j.Rollout, 0), State: j.state, Reason: j.reason, RolledBack: j.rolledBack, Gate: j.gate}
	if j.state == protocol.Serving && j.recheck != "" {
		update.State = protocol.Activating
		update.Reason = j.recheck
	}
	if j.state == protocol.Fetching || j.state == protocol.Delayed {
		update.DoneBytes, update.TotalBytes = j.done, j.total
	}
	if f := u.faults[j.Release]; j.state == protocol.Serving && f != nil && f.blocks {
		state, cause := f.state()
		update.State = state
		if cause != nil {
			update.Reason = u.inOwnWords(j.Release, cause)
		}
	}
	update.OnTrial = update.State == protocol.Serving && slices.ContainsFunc(u.ledger.Trials(), func(a ota.Assigned) bool { return a.Release == j.Release })
	return update
}

// jobFor returns the job that asks for r, or nil.
func (u *Updater) jobFor(r ota.Release) *job {
	u.mu.Lock()
	defer u.mu.Unlock()
	if i := slices.IndexFunc(u.jobs, func(j *job) bool { return j.Release == r }); i >= 0 {
		return u.jobs[i]
	}
	return nil
}

// set takes the reason, if any, from cause, which also puts the next attempt off.
func (u *Updater) set(j *job, state string, cause error) {
	reason := ""
	if cause != nil {
		reason = u.inOwnWords(j.Release, cause)
	} else if state == protocol.Serving {
		_, reason = u.store.Without(j.Release)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if cause != nil {
		j.due = time.Now().Add(j.delay.Next())
	}
	u.note(j, state, reason)
}

// inOwnWords calls a release's files by the names that the operator knows.
func (u *Updater) inOwnWords(r ota.Release, cause error) string {
	return strings.ReplaceAll(cause.Error(), u.store.Dir(r)+"/", "")
}

// note needs u.mu.
func (u *Updater) note(j *job, state, reason string) {
	if j.state == state && j.reason == reason {
		return
	}
	j.state, j.reason = state, reason
	if j.remove && j.finished() {
		return
	}
	update := u.describe(j)
	level, details := slog.LevelInfo, []any{"model", j.Name, "version", j.Version}
	if update.Reason != "" && !j.comparing {
		level, details = slog.LevelWarn, append(details, "reason", update.Reason)
	}
	u.config.Log.Log(context.Background(), level, "update "+update.State, details...)
	u.config.Announce(update)
	u.changed()
}

func (u *Updater) progressOf(j *job) func(done, total int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := j.done
	j.reported = time.Now()
	return func(done, total int64) {
		u.mu.Lock()
		defer u.mu.Unlock()
		j.done, j.total = min(max(done, before), total), total
		// A refusal stands until the attempt has got well past the last one, or one bad chunk would make the state flap.
		if done > before && j.state == protocol.Delayed || done > before+newGround {
			j.delay.Reset()
			u.note(j, protocol.Fetching, "")
		}
		if time.Since(j.reported) >= progressEvery {
			j.reported = time.Now()
			u.changed()
		}
	}
}
