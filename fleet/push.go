package fleet

import (
	"context"
	"fmt"
	"time"

	"edged/engine"
	"edged/fleet/internal/api"
	"edged/fleet/internal/draft"
	"edged/ota/signing"
	"edged/release/fit"
	"edged/release/preflight"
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

	Uploaded func(done, total int64) // follows the upload, in bytes
	Progress func(Rollout)           // sees the rollout when it starts, and each change while waiting
	Warn     func(string)            // hears of what does not stop the push

	// Samples is a folder from which a few images are signed into the self-test. Chose hears which.
	Samples string
	Chose   func(files []string)

	ChangeTask bool // the release may have another task than the one that it replaces
	NoCompare  bool // its variants need not be seen to mean the same
	NoSelfTest bool // devices get no answers to test theirs against
	NoLoad     bool // it is signed without being loaded, to test what devices refuse
}

func (o PushOptions) warn(text string) {
	if o.Warn != nil {
		o.Warn(text)
	}
}

// read gathers the release at path, and makes every check that comes before signing.
func (c *Client) read(ctx context.Context, path string, options PushOptions) (signing.Draft, error) {
	check := checkModel
	if options.NoLoad {
		check = nil
	}
	unsigned, err := draft.Read(path, check, options.warn)
	if err != nil {
		return signing.Draft{}, err
	}
	if !options.NoLoad {
		if err := loadRelease(ctx, &unsigned, options); err != nil {
			return signing.Draft{}, fmt.Errorf("nothing was signed, since the release fails its checks: %w", err)
		}
	}
	if err := c.checkSuccessor(ctx, unsigned, options); err != nil {
		return signing.Draft{}, fmt.Errorf("nothing was signed: %w", err)
	}
	return unsigned, nil
}

func checkModel(file string) error {
	_, _, err := engine.Check(file)
	return err
}

// loadRelease checks a release as a device would, and fills in the draft's MemoryBytes and Space.
func loadRelease(ctx context.Context, unsigned *signing.Draft, options PushOptions) error {
	fingerprint, err := preflight.Check(ctx, unsigned.Dir, unsigned.ModelTOML, preflight.Options{NoCompare: options.NoCompare})
	if err != nil {
		return err
	}
	unsigned.MemoryBytes = fit.Least(unsigned.Dir, unsigned.ModelTOML)
	if fingerprint != nil {
		unsigned.Space, err = fingerprint.Encode()
	}
	return err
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
