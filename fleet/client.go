package fleet

import (
	"context"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/operator"
)

// Device is one enrolled device, as it last reported.
type Device = api.Device

// Rollout is the progress of one release through the fleet.
type Rollout = api.Rollout

// Client drives a controller. Its calls wait a few seconds for one that is starting.
type Client struct{ operator *operator.Client }

// NewClient reads the addresses and credentials in a fleet's folder.
// The environment variable EDGECTL_TOKEN, if set, takes the place of the operator's API token.
func NewClient(dir string) (*Client, error) {
	c, err := operator.NewClient(dir)
	if err != nil {
		return nil, err
	}
	return &Client{c}, nil
}

// Token returns an enrolment token for so many devices. A lifetime of zero means a day.
func (c *Client) Token(ctx context.Context, uses int, lifetime time.Duration) (string, error) {
	return c.operator.Token(ctx, uses, lifetime)
}

// Devices lists the fleet by name.
func (c *Client) Devices(ctx context.Context) ([]Device, error) { return c.operator.Devices(ctx) }

// Remove takes a device out of the fleet and disconnects it. It goes on serving what it has.
// The enrolment tokens that it has used admit no more devices.
func (c *Client) Remove(ctx context.Context, name string) error {
	_, err := c.operator.Remove(ctx, name, false)
	return err
}

// PushOptions adjusts a push.
type PushOptions struct {
	AllAtOnce   bool          // skip the waves
	Wait        bool          // return only once the devices serve the release, or one refuses it
	SkipOffline bool          // do not wait for offline devices
	Timeout     time.Duration // bounds the wait, if set
	Passphrase  string

	Check    func(file string) error // vets each variant's file before anything is signed
	Uploaded func(done, total int64) // follows the upload, in bytes
	Progress func(Rollout)           // sees the rollout when it starts, and each change while waiting
}

// Push signs a release folder or a bare model file, uploads it and rolls it out.
// Once the rollout has started it is returned, even with an error.
func (c *Client) Push(ctx context.Context, path string, options PushOptions) (Rollout, error) {
	return c.operator.Push(ctx, path, operator.PushOptions{
		AllAtOnce: options.AllAtOnce, Wait: options.Wait, SkipOffline: options.SkipOffline, Timeout: options.Timeout,
		Passphrase: options.Passphrase, Check: options.Check, Uploaded: options.Uploaded, Progress: options.Progress,
	})
}
