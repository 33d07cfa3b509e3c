package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/jsonhttp"
	"edged/internal/manifest"
	"edged/internal/wire"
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
		if unsigned.SelfTests, err = makeSelfTests(ctx, unsigned, options.SelfTest, warn); err != nil {
			return ota.Release{}, err
		}
	}
	return signer.Publish(ctx, to, unsigned, options.Uploaded)
}

func makeSelfTests(ctx context.Context, d ota.Draft, record func(file string) ([]byte, error), warn func(string)) (map[string][]byte, error) {
	m, err := manifest.Parse(d.ModelTOML)
	if err != nil || wire.AgentArch(m.Name) != "" {
		return nil, err
	}
	tests := map[string][]byte{}
	for _, v := range m.Variants {
		if tests[v.File], err = record(filepath.Join(d.Dir, v.File)); err != nil {
			warn(fmt.Sprintf("variant %s goes without a self-test: %v", v.Name, err))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return tests, nil
}

// packingDestination uploads without JSON.
type packingDestination struct{ destination }

func (d packingDestination) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPut, "/v1/blobs", jsonhttp.Raw(api.Pack(contents)), nil)
}
