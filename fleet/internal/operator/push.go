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
	Load     Load                              // checks the whole release before anything is signed, if set

	ChangeTask bool // the release may have another task than the one that it replaces
	NoCompare  bool // its variants need not be seen to mean the same
}

// Load checks a release as a device would, and with compare also that its variants mean the same. It fills in the draft's MemoryBytes and Space.
type Load func(ctx context.Context, unsigned *ota.Draft, compare bool) error

func (o PushOptions) warn(text string) {
	if o.Warn != nil {
		o.Warn(text)
	}
}

// read gathers the release at path, and makes every check that comes before signing.
func (c *Client) read(ctx context.Context, path string, options PushOptions) (ota.Draft, error) {
	unsigned, err := draft.Read(path, options.Check, options.warn)
	if err != nil {
		return ota.Draft{}, err
	}
	if options.Load != nil {
		if err := options.Load(ctx, &unsigned, !options.NoCompare); err != nil {
			return ota.Draft{}, fmt.Errorf("nothing was signed, since the release fails its checks: %w", err)
		}
	}
	if err := c.checkSuccessor(ctx, unsigned, options); err != nil {
		return ota.Draft{}, fmt.Errorf("nothing was signed: %w", err)
	}
	return unsigned, nil
}

// Push signs a release folder or a bare model file, uploads it and rolls it out.
// Once the rollout has started it is returned, even with an error.
func (c *Client) Push(ctx context.Context, path string, options PushOptions) (Rollout, error) {
	if err := checkPlan(options); err != nil {
		return Rollout{}, err
	}
	unsigned, err := c.read(ctx, path, options)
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
