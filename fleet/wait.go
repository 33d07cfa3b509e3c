package fleet

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/backoff"
	"edged/internal/protocol"
)

const (
	pollEvery = 150 * time.Millisecond
	// Each answer lists every target, so a large fleet is asked less often.
	pollPerTarget = 200 * time.Microsecond
	// A controller may be restarting, or another taking over.
	restartGrace = 30 * time.Second
	// A script may push while its first device is still enrolling.
	firstDeviceGrace = 10 * time.Second
	// After one refusal, the devices that are still at work get this long to give theirs.
	refusalGrace = time.Second
	maxListed    = 20
)

func (c *Client) wait(ctx context.Context, rollout Rollout, options PushOptions) (Rollout, error) {
	start, lastClean, soaked := time.Now(), time.Now(), time.Duration(0)
	return c.follow(ctx, rollout, options, func(r Rollout, sinceLast time.Duration) (bool, error) {
		if !slices.ContainsFunc(r.Targets, api.Target.Rejected) {
			lastClean = time.Now()
		}
		if !r.SoakEnds.IsZero() && r.State != api.Paused && time.Now().Before(r.SoakEnds) {
			soaked += sinceLast
		}
		return verdict(r, options, time.Since(start)-soaked, time.Since(lastClean))
	})
}

// follow polls a rollout until over says so.
func (c *Client) follow(ctx context.Context, rollout Rollout, options PushOptions, over func(r Rollout, sinceLast time.Duration) (bool, error)) (Rollout, error) {
	for last, heard := time.Now(), time.Now(); ; {
		if done, err := over(rollout, time.Since(last)); done {
			return rollout, err
		}
		last = time.Now()
		if !backoff.Sleep(ctx, pollEvery+time.Duration(len(rollout.Targets))*pollPerTarget) {
			return rollout, fmt.Errorf("stopped waiting, but the rollout goes on: %w", ctx.Err())
		}
		latest, err := c.Rollout(ctx, rollout.ID)
		if err != nil && time.Since(heard) > restartGrace {
			return rollout, fmt.Errorf("lost sight of the rollout, which goes on once the controller runs: %w", err)
		} else if err != nil {
			continue
		}
		if options.Progress != nil && !reflect.DeepEqual(latest, rollout) {
			options.Progress(latest)
		}
		rollout, heard = latest, time.Now()
	}
}

// verdict says whether a wait is over, given how long it has lasted and how long ago the first refusal came.
func verdict(r Rollout, options PushOptions, waited, sinceRefusal time.Duration) (done bool, err error) {
	var serving, rejected, pending []api.Target
	for _, t := range r.Targets {
		switch {
		case t.State == protocol.Serving:
			serving = append(serving, t)
		case options.SkipOffline && !t.Online:
		case t.Rejected():
			rejected = append(rejected, t)
		default:
			pending = append(pending, t)
		}
	}
	release := r.Title()
	// Until it is done, the controller may yet hear of traffic and begin a soak.
	maySoak := r.EndsEarly && (r.State == api.Canary || r.State == api.Open)
	// The report of a failure for the answers can be seen a moment before the halt that it brings.
	awaitsHalt := sinceRefusal <= refusalGrace && slices.ContainsFunc(rejected, func(t api.Target) bool { return t.Gate != "" })
	timedOut := options.Timeout > 0 && waited > options.Timeout
	switch {
	case r.State == api.Aborted || r.State == api.RolledBack:
		return true, fmt.Errorf("the rollout of %s was %s", release, r.Reason)
	case r.State == api.Halted && (r.HaltedBy != "" || len(rejected) == 0 && !r.Retrying):
		why := strings.TrimSpace(r.Reason + "\n" + r.HowToAccept())
		return true, fmt.Errorf("the rollout of %s has halted in wave %d, and its devices go back to what they had:\n  %s", release, r.Wave, why)
	case r.State == api.Halted:
		return true, fmt.Errorf("%s was refused by its canary, so the rollout has halted and every device keeps what it had:\n  %s%s", release, r.Reason, retryNote(rejected))
	case len(rejected) > 0 && !awaitsHalt && (r.Done || r.State == api.Open && !r.Watched()):
		done = sinceRefusal > refusalGrace || !slices.ContainsFunc(pending, func(t api.Target) bool { return t.Online })
		return done, fmt.Errorf("%s was refused by %d of %d devices, which keep what they had:%s%s", release, len(rejected), len(r.Targets), list(rejected), retryNote(rejected))
	case len(serving) > 0 && len(pending)+len(rejected) == 0 && (r.Done || !r.Watched() && !maySoak):
		return true, nil
	case r.State == api.Superseded:
		return true, fmt.Errorf("a later push of %s took over before every device served %s", r.Model, r.Version)
	case len(r.Targets) == 0 && r.Where != "":
		return timedOut || waited > firstDeviceGrace, fmt.Errorf("no device matches %s: %s is stored, and goes to those that come to match", r.Where, release)
	case len(serving)+len(pending)+len(rejected) == 0:
		return timedOut || waited > firstDeviceGrace, errors.New("no device is there to serve " + release + ": it is stored, and devices get it when they enrol or come online")
	}
	return timedOut, fmt.Errorf("after %s, %d of %d devices serve %s. The rollout goes on for the rest; wait longer with --timeout, or leave out offline devices with --skip-offline:%s",
		options.Timeout, len(serving), len(r.Targets), release, list(slices.Concat(rejected, pending)))
}

func list(targets []api.Target) string {
	var out strings.Builder
	for _, t := range targets[:min(len(targets), maxListed)] {
		what := t.State
		if t.Reason != "" {
			what = t.Reason
		}
		if !t.Online && !t.Rejected() {
			what = "offline"
		}
		fmt.Fprintf(&out, "\n  %s: %s", t.Device, strings.ReplaceAll(what, "\n", "\n    "))
	}
	if len(targets) > maxListed {
		fmt.Fprintf(&out, "\n  and %d more, which 'edgectl devices' lists", len(targets)-maxListed)
	}
	return out.String()
}

func retryNote(rejected []api.Target) string {
	if slices.ContainsFunc(rejected, func(t api.Target) bool { return t.State == protocol.Refused }) {
		return "\nThe fault may be mended, so it will be tried again, and the rollout goes on if it then works."
	}
	return ""
}
