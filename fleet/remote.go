package fleet

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/protocol/jsonhttp"
	"edged/ota/keyring"
	"edged/ota/repository"
)

// remote is the controller's repository, over HTTPS. It is a signing.Destination.
type remote struct{ *Client }

func (d remote) Missing(ctx context.Context, hashes []string) ([]string, error) {
	var missing api.Hashes
	err := d.call(ctx, http.MethodPost, "/v1/blobs/missing", api.Hashes{Hashes: hashes}, &missing)
	return missing.Hashes, err
}

func (d remote) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPut, "/v1/blobs", jsonhttp.Raw(api.Pack(contents)), nil)
}

func (d remote) Publish(ctx context.Context, targets, index []byte) error {
	return d.call(ctx, http.MethodPost, "/v1/releases", api.Signed{Targets: targets, Index: index}, nil)
}

func (d remote) State(ctx context.Context) (keyring.State, error) {
	var keys api.Keys
	err := d.call(ctx, http.MethodGet, "/v1/keys", nil, &keys)
	return keys.State, err
}

// NewOnlineKey is for a change that the operator did not ask for by name. Whoever poses as the controller
// can claim to have been restored, so the key must be seen in this machine's own fleet folder.
func (d remote) NewOnlineKey(ctx context.Context) (ed25519.PublicKey, error) {
	key, err := rekeying{d}.NewOnlineKey(ctx)
	if err == nil && !repository.HoldsNextOnlineKey(d.folder.Path(folder.Controller), key) {
		return nil, errors.New("the controller says that it lost its key, as in a restore from before a rotation: " +
			"if you did restore it, run 'edgectl keys recover', which signs for a new one")
	}
	return key, err
}

// rekeying is remote for an operator who has asked for a new online key.
type rekeying struct{ remote }

func (d rekeying) NewOnlineKey(ctx context.Context) (ed25519.PublicKey, error) {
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
