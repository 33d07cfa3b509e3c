package fleet

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/internal/protocol"
)

// Plan says whom a rollout reaches, and how carefully. The zero value leaves it all to the controller.
type Plan = api.Plan

// Target is one device's progress in a rollout.
type Target = api.Target

// Release is a version of a model that has been rolled out.
type Release = api.Release

func checkPlan(options PushOptions) error {
	if err := rollout.CheckPlan(options.Plan, options.AllAtOnce); err != nil {
		return invalid{err}
	}
	return nil
}

func (c *Client) rollOut(ctx context.Context, request api.RolloutRequest, options PushOptions) (Rollout, error) {
	request.Plan, request.AllAtOnce = options.Plan, options.AllAtOnce
	rollout, err := ask[Rollout](ctx, c, http.MethodPost, "/v1/rollouts", request)
	if err != nil {
		return Rollout{}, err
	}
	return c.started(ctx, rollout, options)
}

// Accept overrules the gate that halted a rollout. It returns a new rollout of the same change and plan, with that gate off.
// It signs nothing, and of the options takes only those that follow a rollout.
func (c *Client) Accept(ctx context.Context, id int64, options PushOptions) (Rollout, error) {
	rollout, err := ask[Rollout](ctx, c, http.MethodPost, fmt.Sprintf("/v1/rollouts/%d/accept", id), nil)
	if err != nil {
		return Rollout{}, err
	}
	return c.started(ctx, rollout, options)
}

// started reports a rollout that has begun, and waits for it if the options say so.
func (c *Client) started(ctx context.Context, rollout Rollout, options PushOptions) (Rollout, error) {
	if options.Progress != nil {
		options.Progress(rollout)
	}
	if !options.Wait {
		return rollout, nil
	}
	return c.wait(ctx, rollout, options)
}

// Set rolls a device setting out as Push does a release. An empty value hands it back to each device's own configuration.
func (c *Client) Set(ctx context.Context, key, value string, options PushOptions) (Rollout, error) {
	return c.rollOut(ctx, api.RolloutRequest{Kind: api.KindSetting, Model: key, Version: value}, options)
}

// Retire rolls out the removal of a model from the devices.
func (c *Client) Retire(ctx context.Context, model string, options PushOptions) (Rollout, error) {
	return c.rollOut(ctx, api.RolloutRequest{Kind: api.KindRemoval, Model: model}, options)
}

// Rollout reports on one rollout, and on each of its targets.
func (c *Client) Rollout(ctx context.Context, id int64) (Rollout, error) {
	return ask[Rollout](ctx, c, http.MethodGet, fmt.Sprint("/v1/rollouts/", id), nil)
}

// Rollouts lists the latest rollouts, newest first and without their targets.
func (c *Client) Rollouts(ctx context.Context, limit int) ([]Rollout, error) {
	return ask[[]Rollout](ctx, c, http.MethodGet, fmt.Sprint("/v1/rollouts?limit=", limit), nil)
}

// Releases lists what has been rolled out, by model and then newest first.
func (c *Client) Releases(ctx context.Context) ([]Release, error) {
	return ask[[]Release](ctx, c, http.MethodGet, "/v1/models", nil)
}

// Steer does one of "pause", "resume", "abort" and "rollback" to a rollout.
// With options.Wait, a resumed one is followed to its end, and a rollback until no device has the change.
func (c *Client) Steer(ctx context.Context, id int64, how string, options PushOptions) (Rollout, error) {
	steered, err := ask[Rollout](ctx, c, http.MethodPost, fmt.Sprintf("/v1/rollouts/%d/%s", id, url.PathEscape(how)), nil)
	if err != nil {
		return Rollout{}, err
	}
	if options.Progress != nil {
		options.Progress(steered)
	}
	switch start := time.Now(); {
	case options.Wait && how == rollout.Resume:
		return c.wait(ctx, steered, options)
	case options.Wait && how == rollout.Rollback:
		return c.follow(ctx, steered, options, func(r Rollout, _ time.Duration) (bool, error) {
			left := slices.DeleteFunc(slices.Clone(r.Targets), func(t api.Target) bool {
				return t.State != protocol.Serving && t.State != protocol.Activating || t.Kept || options.SkipOffline && !t.Online
			})
			if len(left) == 0 {
				return true, nil
			}
			return options.Timeout > 0 && time.Since(start) > options.Timeout,
				fmt.Errorf("after %s, %d devices still have %s. They go back when they can; leave out offline devices with --skip-offline:%s", options.Timeout, len(left), r.Title(), list(left))
		})
	}
	return steered, nil
}
