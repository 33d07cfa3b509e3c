package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"edged/fleet/internal/api"
	"edged/internal/protocol/jsonhttp"
	"edged/ota/signing"
	"edged/release"
	"edged/release/manifest"
	"edged/release/space"
)

// checkSuccessor refuses a release that would change what apps get from a model, unless the operator has said so.
// It asks the controller, since the earlier releases may have come from another machine.
func (c *Client) checkSuccessor(ctx context.Context, unsigned signing.Draft, options PushOptions) error {
	m, err := release.Parse(unsigned.Dir, unsigned.ModelTOML)
	if err != nil || m.Task == manifest.TaskAgent {
		return err
	}
	var earlier []api.Meaning
	err = c.call(ctx, http.MethodGet, "/v1/models/"+url.PathEscape(m.Name)+"/meanings", nil, &earlier)
	if refusal, ok := errors.AsType[*jsonhttp.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		options.warn("the controller is too old to say whether this changes the model's task or vector space: upgrade it")
		return nil
	}
	if err != nil {
		return err
	}
	for _, release := range earlier {
		if release.Current && release.Task != "" && release.Task != m.Task && !options.ChangeTask {
			return fmt.Errorf("%s %s has the task %q, but this release has the task %q, which apps call in another way: "+
				"push the folder with its %s, or add --change-task if that is meant", m.Name, release.Version, release.Task, m.Task, manifest.FileName)
		}
	}
	if unsigned.Space == nil {
		return nil
	}
	return checkSpace(m, unsigned.Space, earlier, options)
}

// checkSpace goes by every earlier release, so that a space's name means the same on a device that has missed some.
func checkSpace(m *manifest.Manifest, encoded []byte, earlier []api.Meaning, options PushOptions) error {
	next, err := space.Decode(encoded)
	if err != nil {
		return err
	}
	for _, release := range earlier {
		if release.Task != manifest.TaskEmbed || release.Version == m.Version {
			continue
		}
		if release.Space == nil {
			if release.Current {
				options.warn(fmt.Sprintf("%s %s was signed with no record of its vectors, so only upgraded devices can tell whether these match them", m.Name, release.Version))
			}
			continue
		}
		known, err := space.Decode(release.Space)
		if err != nil {
			return fmt.Errorf("%s %s: %w", m.Name, release.Version, err)
		}
		if err := known.CheckSuccessor(next, release.Version); err != nil {
			return err
		}
	}
	return nil
}
