package fleet

import (
	"context"
	"fmt"
	"strings"

	"edged/fleet/internal/folder"
	"edged/ota"
	"edged/ota/keyring"
	"edged/ota/signing"
)

// sign gives a draft its self-tests, signs it and uploads it.
func (c *Client) sign(ctx context.Context, unsigned signing.Draft, options PushOptions) (ota.Release, error) {
	_, _, state, err := c.draftKeys(ctx)
	if err != nil {
		return ota.Release{}, err
	}
	for _, warning := range state.Warnings {
		if !strings.Contains(warning, keyring.PushMends) {
			options.warn(warning)
		}
	}
	signer, err := signing.OpenSigner(c.folder.Path(folder.Operator), options.Passphrase)
	if err != nil {
		return ota.Release{}, err
	}
	signer.OnWarning(options.warn)
	if !options.NoSelfTest {
		if unsigned.SelfTests, err = makeSelfTests(ctx, unsigned); err != nil {
			return ota.Release{}, err
		}
	}
	if options.Samples != "" {
		if err := addExamples(ctx, &unsigned, options); err != nil {
			return ota.Release{}, fmt.Errorf("nothing was signed: %w", err)
		}
	}
	return signer.Publish(ctx, remote{c}, unsigned, options.Uploaded)
}
