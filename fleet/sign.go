package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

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
	if _, refused := errors.AsType[*jsonhttp.Refusal](err); err != nil && !refused { // an older controller has no such route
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
	return signer.Publish(ctx, destination{c}, unsigned, options.Uploaded)
}

func makeSelfTests(ctx context.Context, d ota.Draft, record func(file string) ([]byte, error), warn func(string)) (map[string][]byte, error) {
	m, err := manifest.Parse(d.ModelTOML)
	if err != nil || wire.AgentArch(m.Name) != "" || m.Chat != nil {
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
