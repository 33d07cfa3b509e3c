package operator

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"strings"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/jsonhttp"
	"edged/internal/keyring"
	"edged/ota"
)

// sign gives a draft its self-tests, signs it and uploads it.
func (c *Client) sign(ctx context.Context, unsigned ota.Draft, options PushOptions) (ota.Release, error) {
	warn := options.Warn
	if warn == nil {
		warn = func(string) {}
	}
	_, _, state, err := c.draftKeys(ctx)
	var to ota.Destination = remote{destination{c}}
	if refusal, ok := errors.AsType[*jsonhttp.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		to = destination{c} // an older controller has neither route
	} else if err != nil {
		return ota.Release{}, err
	}
	for _, warning := range state.Warnings {
		if !strings.Contains(warning, keyring.PushMends) {
			warn(warning)
		}
	}
	signer, err := ota.OpenSigner(c.folder.Path(folder.Operator), options.Passphrase)
	if err != nil {
		return ota.Release{}, err
	}
	signer.OnWarning(warn)
	if options.SelfTest != nil {
		if unsigned.SelfTests, err = makeSelfTests(ctx, unsigned, options.SelfTest); err != nil {
			return ota.Release{}, err
		}
	}
	return signer.Publish(ctx, to, unsigned, options.Uploaded)
}

// remote is the controller as a keyring.Controller too.
type remote struct{ destination }

// Put uploads without JSON.
func (d remote) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPut, "/v1/blobs", jsonhttp.Raw(api.Pack(contents)), nil)
}

func (d remote) State(ctx context.Context) (keyring.State, error) {
	var keys api.Keys
	err := d.call(ctx, http.MethodGet, "/v1/keys", nil, &keys)
	return keys.State, err
}

func (d remote) NewOnlineKey(ctx context.Context) (ed25519.PublicKey, error) {
	var key api.OnlineKey
	err := d.call(ctx, http.MethodPost, "/v1/keys/online", nil, &key)
	return key.Public, err
}

func (d remote) Apply(ctx context.Context, p keyring.Proposal) error {
	if p.Index != nil {
		return d.Publish(ctx, p.Targets, p.Index)
	}
	return d.call(ctx, http.MethodPost, "/v1/keys", api.Amendment{Roots: p.Base.Roots, Root: p.Root, Targets: p.Targets}, nil)
}
