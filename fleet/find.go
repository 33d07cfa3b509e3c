package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edged/fleet/internal/api"
)

// A model's name is looked for among this many of the latest rollouts.
const searchedRollouts = 1000

// FindRollout takes an ID, or a model's or a setting's name. A name stands for its latest rollout that Steer
// can do how to, with "accept" for its latest that has halted, or with an empty how for its latest. An empty name stands for any.
func (c *Client) FindRollout(ctx context.Context, name, how string) (id int64, err error) {
	name = strings.TrimSpace(name)
	if id, err := strconv.ParseInt(strings.TrimPrefix(name, "#"), 10, 64); err == nil {
		return id, nil
	}
	rollouts, err := c.Rollouts(ctx, searchedRollouts)
	if err != nil {
		return 0, err
	}
	if name != "" {
		rollouts = slices.DeleteFunc(rollouts, func(r Rollout) bool { return !strings.EqualFold(r.Model, name) })
	}
	switch {
	case len(rollouts) == 0 && name == "":
		return 0, errors.New("nothing has been rolled out yet: start with 'edgectl push'")
	case len(rollouts) == 0:
		return 0, fmt.Errorf("there has been no rollout of %q: 'edgectl rollouts' lists them", name)
	}
	for _, r := range rollouts {
		if suits(r, how) {
			return r.ID, nil
		}
	}
	return rollouts[0].ID, nil // and the controller says why it does not suit
}

func suits(r Rollout, how string) bool {
	switch how {
	case "":
		return true
	case "accept":
		return r.State == api.Halted
	case "resume":
		return r.State == api.Paused
	case "rollback": // a halted one has undone itself, and saying so is safer than undoing the one before
		return r.State != api.RolledBack && (r.State != api.Superseded || r.Done)
	}
	return r.Retrying || r.Live() && !r.Done
}
