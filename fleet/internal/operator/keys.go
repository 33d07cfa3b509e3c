package operator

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
	"edged/internal/keyring"
	"edged/internal/trust"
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
	KeyFiles   []string // to sign with, besides those in the operator's folder
	Role       string   // "root" or "targets"; for Rotate, also "online"

	Rotate    bool
	Add       string // a public key
	Revoke    string // a key's ID
	Threshold int
	Renew     bool
	Unsign    [2]string // a release's name and version
}

// draftKeys first follows the changes that other operators have made.
func (c *Client) draftKeys(ctx context.Context, passphrase string, keyFiles ...string) (*keyring.Ring, *keyring.Draft, api.Keys, error) {
	var state api.Keys
	ring, err := keyring.Open(c.folder.Path(folder.Operator), passphrase, keyFiles...)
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
	ring, draft, state, err := c.draftKeys(ctx, "")
	if err != nil {
		return Keys{}, err
	}
	targets, err := trust.ParseTargets(ring.Root, state.Targets)
	if err != nil {
		return Keys{}, err
	}
	return Keys{ring.Root.Signed.Version, ring.Fingerprint(), ring.Root.Signed.Expires, targets.Signed.Expires,
		ring.Roles(), append([]string{}, draft.Releases()...), append([]string{}, state.Warnings...)}, nil
}

// ChangeKeys signs a change and hands it to the controller, from which devices take it. It says what
// changed. If more keys must sign, nothing changes, and the error names the file to take to their holders.
func (c *Client) ChangeKeys(ctx context.Context, change KeyChange) (changes []string, err error) {
	change.Role = strings.ToLower(strings.TrimSpace(change.Role))
	if err := change.check(); err != nil {
		return nil, invalid{err}
	}
	ring, draft, _, err := c.draftKeys(ctx, change.Passphrase, change.KeyFiles...)
	if err != nil {
		return nil, err
	}
	if err := c.applyKeyChange(ctx, draft, change); err != nil {
		return nil, err
	}
	proposal, err := draft.Propose()
	if err != nil {
		return nil, err
	}
	if err := ring.Complete(&proposal); err != nil {
		return nil, err
	}
	if changes, err = c.submit(ctx, ring, proposal); err != nil {
		return nil, err
	}
	return changes, draft.Tidy()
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

func (c *Client) applyKeyChange(ctx context.Context, draft *keyring.Draft, change KeyChange) error {
	switch {
	case change.Rotate && change.Role == keyring.Online:
		var key api.OnlineKey
		if err := c.call(ctx, http.MethodPost, "/v1/keys/online", nil, &key); err != nil {
			return err
		}
		return draft.ReplaceOnline(key.Public)
	case change.Rotate:
		return draft.Rotate(change.Role)
	case change.Add != "":
		key, err := keyring.ParsePublic(change.Add)
		if err != nil {
			return invalid{err}
		}
		return draft.Add(change.Role, key)
	case change.Revoke != "":
		return draft.Revoke(change.Revoke)
	case change.Threshold != 0:
		draft.SetThreshold(change.Role, change.Threshold)
	case change.Renew:
		draft.Renew()
	case change.Unsign != [2]string{}:
		return draft.Unsign(change.Unsign[0], change.Unsign[1])
	default:
		return invalid{errors.New("no change was given")}
	}
	return nil
}

// SubmitProposal hands the controller a change that several holders of keys have signed, and says what changed.
func (c *Client) SubmitProposal(ctx context.Context, file string) (changes []string, err error) {
	proposal, err := keyring.LoadProposal(file)
	if err != nil {
		return nil, err
	}
	ring, _, state, err := c.draftKeys(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(proposal.Base.Roots) != len(state.Roots) || proposal.Targets != nil && string(proposal.Base.Targets) != string(state.Targets) {
		return nil, errors.New("the proposal has been applied, or overtaken by another change: see 'edgectl keys list', and make the change again if need be")
	}
	if lacks, err := ring.Lacks(proposal); err != nil {
		return nil, err
	} else if lacks != "" {
		return nil, &keyring.Pending{Path: file, Lacks: lacks}
	}
	return c.submit(ctx, ring, proposal)
}

func (c *Client) submit(ctx context.Context, ring *keyring.Ring, p keyring.Proposal) (changes []string, err error) {
	if changes, err = ring.Review(p); err != nil {
		return nil, err
	}
	if p.Index != nil {
		return changes, destination{c}.Publish(ctx, p.Targets, p.Index)
	}
	if err := c.call(ctx, http.MethodPost, "/v1/keys", api.Amendment{Root: p.Root, Targets: p.Targets}, nil); err != nil || p.Root == nil {
		return changes, err
	}
	return changes, ring.Follow(append(slices.Clip(p.Base.Roots), p.Root))
}
