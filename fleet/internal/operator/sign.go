package operator

import (
	"context"
	"errors"
	"net/http"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/jsonhttp"
	"edged/ota"
)

// sign gives a draft its self-tests, signs it and uploads it.
func (c *Client) sign(ctx context.Context, unsigned ota.Draft, options PushOptions) (ota.Release, error) {
	warn := options.Warn
	if warn == nil {
		warn = func(string) {}
	}
	_, _, state, err := c.draftKeys(ctx, "")
	var to ota.Destination = packingDestination{destination{c}}
	if refusal, ok := errors.AsType[*jsonhttp.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		to = destination{c} // an older controller has neither route
	} else if err != nil {
		return ota.Release{}, err
	}
	for _, warning := range state.Warnings {
		warn(warning)
	}
	signer, err := ota.OpenSigner(c.folder.Path(folder.Operator), options.Passphrase)
	if err != nil {
		return ota.Release{}, err
	}
	if options.SelfTest != nil {
		if unsigned.SelfTests, err = makeSelfTests(ctx, unsigned, options.SelfTest); err != nil {
			return ota.Release{}, err
		}
	}
	return signer.Publish(ctx, to, unsigned, options.Uploaded)
}

// packingDestination uploads without JSON.
type packingDestination struct{ destination }

func (d packingDestination) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPut, "/v1/blobs", jsonhttp.Raw(api.Pack(contents)), nil)
}
