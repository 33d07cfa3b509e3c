package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/ota/keyring"
)

// Keys describes who may sign for a fleet, and what they have signed.
type Keys struct {
	RootVersion    int64          `json:"root_version"`
	Fingerprint    string         `json:"root_fingerprint"`
	RootExpires    time.Time      `json:"root_expires"`
	TargetsExpires time.Time      `json:"targets_expires"`
	Roles          []keyring.Role `json:"roles"`
	Releases       []string       `json:"releases"` // each as "NAME VERSION"
	Warnings       []string       `json:"warnings"`
}

// KeyChange is one change to who may sign, or to what is signed. Set one of the fields from Rotate on.
type KeyChange struct {
	Passphrase string
	KeyFiles   []string     // to sign with, besides those in the operator's folder
	Warn       func(string) // hears of what does not stop the change
	Role       string       // "root" or "targets"; for Rotate, also "online"

	Rotate    bool
	Add       string // a public key
	Revoke    string // a key's ID
	Threshold int
	Renew     bool
	Unsign    [2]string // a release's name and version
	Recover   bool      // give a restored controller the changes of keys that came after its backup
	Abandon   bool      // or else go on without them, and without the devices that followed them
}

// draftKeys first follows the changes that other operators have made.
func (c *Client) draftKeys(ctx context.Context) (*keyring.Ring, *keyring.Draft, api.Keys, error) {
	var state api.Keys
	ring, err := keyring.Open(c.folder.Path(folder.Operator), "")
	if err != nil {
		return nil, nil, state, err
	}
	if err := c.call(ctx, http.MethodGet, "/v1/keys", nil, &state); err != nil {
		return nil, nil, state, err
	}
	draft, err := ring.Draft(state.State)
	return ring, draft, state, err
}

// Keys verifies the fleet's keys against the operator's root, and brings that root up to date.
func (c *Client) Keys(ctx context.Context) (Keys, error) {
	ring, draft, state, err := c.draftKeys(ctx)
	if err != nil {
		return Keys{}, err
	}
	if draft.Behind() && len(state.Later) == 0 && state.Rival == nil {
		state.Warnings = append(state.Warnings, "the controller lacks a change of keys that this folder has, as after a restore: the next push mends that, or else 'edgectl keys recover'")
	} else if draft.Stale() && !draft.Behind() {
		state.Warnings = append(state.Warnings, "the controller's list of releases lacks changes that this folder has seen, as after a restore: the next push brings them back")
	}
	return Keys{ring.Root.Signed.Version, ring.Fingerprint(), ring.Root.Signed.Expires, draft.List().Signed.Expires,
		ring.Roles(), append([]string{}, draft.Releases()...), append([]string{}, state.Warnings...)}, nil
}

// ChangeKeys signs a change and hands it to the controller, from which devices take it. It says what
// changed. If more keys must sign, nothing changes, and the error names the file to take to their holders.
func (c *Client) ChangeKeys(ctx context.Context, change KeyChange) (changes []string, err error) {
	change.Role = strings.ToLower(strings.TrimSpace(change.Role))
	if err := change.check(); err != nil {
		return nil, invalid{err}
	}
	ring, err := keyring.Open(c.folder.Path(folder.Operator), change.Passphrase, change.KeyFiles...)
	if err != nil {
		return nil, err
	}
	ring.Warn = change.Warn
	switch {
	case change.Abandon:
		return c.abandonLaterRoots(ctx, ring)
	case change.Recover:
		return ring.Recover(ctx, rekeying{remote{c}})
	case change.Rotate && change.Role == keyring.Online:
		return ring.Change(ctx, rekeying{remote{c}}, change.apply)
	}
	return ring.Change(ctx, remote{c}, change.apply)
}

func (c *Client) abandonLaterRoots(ctx context.Context, ring *keyring.Ring) (changes []string, err error) {
	state, err := remote{c}.State(ctx)
	if err != nil {
		return nil, err
	}
	if ring.Root.Signed.Version > int64(len(state.Roots)) {
		return nil, errors.New("this folder itself holds the later roots: to go on without them, use the operator's folder as it was when the backup was made")
	}
	err = c.call(ctx, http.MethodPost, "/v1/keys", api.Amendment{Abandon: true}, nil)
	if err != nil {
		return nil, err
	}
	return []string{
		fmt.Sprintf("go on from root %d: devices that hold a later one must be enrolled again", len(state.Roots)),
		"trust again the keys that the later roots revoked: rotate any that was stolen",
	}, nil
}

func (k KeyChange) check() error {
	roles := []string{keyring.Root, keyring.Targets}
	if k.Rotate {
		roles = append(roles, keyring.Online)
	}
	if (k.Rotate || k.Add != "" || k.Threshold != 0) && !slices.Contains(roles, k.Role) {
		return fmt.Errorf("%.40q is not a role that this applies to: use %s", k.Role, strings.Join(roles, " or "))
	}
	return nil
}

func (k KeyChange) apply(draft *keyring.Draft) error {
	switch {
	case k.Rotate:
		return draft.Rotate(k.Role)
	case k.Add != "":
		key, err := keyring.ParsePublic(k.Add)
		if err != nil {
			return invalid{err}
		}
		return draft.Add(k.Role, key)
	case k.Revoke != "":
		return draft.Revoke(k.Revoke)
	case k.Threshold != 0:
		draft.SetThreshold(k.Role, k.Threshold)
	case k.Renew:
		draft.Renew()
	case k.Unsign != [2]string{}:
		return draft.Unsign(k.Unsign[0], k.Unsign[1])
	default:
		return invalid{errors.New("no change was given")}
	}
	return nil
}

// SubmitProposal hands the controller a change that several holders of keys have signed, and says what changed.
func (c *Client) SubmitProposal(ctx context.Context, file string) (changes []string, err error) {
	ring, err := keyring.Open(c.folder.Path(folder.Operator), "")
	if err != nil {
		return nil, err
	}
	return ring.Submit(ctx, remote{c}, file)
}
