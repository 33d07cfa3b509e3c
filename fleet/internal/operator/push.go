package operator

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/draft"
	"edged/ota"
)

// Rollout is the progress of one release through the fleet.
type Rollout = api.Rollout

// PushOptions adjusts a push.
type PushOptions struct {
	AllAtOnce   bool          // skip the waves
	Wait        bool          // return only once the devices serve the release, or one refuses it
	SkipOffline bool          // do not wait for offline devices
	Timeout     time.Duration // bounds the wait, if set
	Passphrase  string
	Plan        Plan

	Check    func(file string) error // vets each variant's file before anything is signed
	Uploaded func(done, total int64) // follows the upload, in bytes
	Progress func(Rollout)           // sees the rollout when it starts, and each change while waiting

	SelfTest func(file string) ([]byte, error) // makes each variant's self-test, if set
	Warn     func(string)                      // hears of what does not stop the push
	// Load, if set, checks the whole release as a device would before anything is signed.
	// It gives the bytes that each variant needs to run, by its file.
	Load func(ctx context.Context, dir string, modelTOML []byte) (map[string]int64, error)
}

func (o PushOptions) warn(text string) {
	if o.Warn != nil {
		o.Warn(text)
	}
}

func (o PushOptions) read(ctx context.Context, path string) (ota.Draft, error) {
	unsigned, err := draft.Read(path, o.Check, o.warn)
	if err != nil || o.Load == nil {
		return unsigned, err
	}
	unsigned.MemoryBytes, err = o.Load(ctx, unsigned.Dir, unsigned.ModelTOML)
	if err != nil {
		return ota.Draft{}, fmt.Errorf("nothing was signed, since the release fails the checks that devices make: %w", err)
	}
	return unsigned, nil
}

// Push signs a release folder or a bare model file, uploads it and rolls it out.
// Once the rollout has started it is returned, even with an error.
func (c *Client) Push(ctx context.Context, path string, options PushOptions) (Rollout, error) {
	if err := checkPlan(options); err != nil {
		return Rollout{}, err
	}
	unsigned, err := options.read(ctx, path)
	if err != nil {
		return Rollout{}, err
	}
	release, err := c.sign(ctx, unsigned, options)
	if err != nil {
		return Rollout{}, err
	}
	return c.rollOut(ctx, requestFor(release, unsigned), options)
}

// destination is the controller's repository, over HTTPS.
type destination struct{ *Client }

func (d destination) Targets(ctx context.Context) ([]byte, error) {
	var signed api.Signed
	err := d.call(ctx, http.MethodGet, "/v1/releases", nil, &signed)
	return signed.Targets, err
}

func (d destination) Missing(ctx context.Context, hashes []string) ([]string, error) {
	var missing api.Hashes
	err := d.call(ctx, http.MethodPost, "/v1/blobs/missing", api.Hashes{Hashes: hashes}, &missing)
	return missing.Hashes, err
}

func (d destination) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPost, "/v1/blobs", api.Blobs{Contents: contents}, nil)
}

func (d destination) Publish(ctx context.Context, targets, index []byte) error {
	return d.call(ctx, http.MethodPost, "/v1/releases", api.Signed{Targets: targets, Index: index}, nil)
}
