// Package fleet is the controller, and the client with which operators drive it.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"edged/fleet/internal/api"
)

// Device is one enrolled device, as it last reported.
type Device = api.Device

// Rollout is the progress of one release through the fleet.
type Rollout = api.Rollout

// InitOptions describes a new fleet. The zero value listens on every interface.
type InitOptions struct {
	MQTT, HTTP string   // HOST:PORT to listen on; port 0 picks a free one for good
	Advertise  []string // hosts by which devices reach the controller
	Passphrase string   // encrypts the operator's keys, if set
}

// PushOptions adjusts a push.
type PushOptions struct {
	AllAtOnce   bool          // skip the canary
	Wait        bool          // return only once the devices serve the release, or one refuses it
	SkipOffline bool          // do not wait for offline devices
	Timeout     time.Duration // bounds the wait, if set
	Passphrase  string

	Check    func(file string) error // vets each variant's file before anything is signed
	Uploaded func(done, total int64) // follows the upload, in bytes
	Progress func(Rollout)           // sees the rollout when it starts, and each change while waiting
}

var errPending = errors.New("the controller is not built yet")

// Init creates a fleet's folder.
func Init(dir string, options InitOptions) error { return errPending }

// Serve runs the controller until ctx ends.
func Serve(ctx context.Context, dir string, log *slog.Logger) error { return errPending }

// Client drives a controller. Its calls wait a few seconds for one that is starting.
type Client struct{}

// NewClient reads the addresses and credentials in a fleet's folder.
func NewClient(dir string) (*Client, error) { return nil, errPending }

// Token returns an enrolment token for so many devices.
func (*Client) Token(ctx context.Context, uses int, lifetime time.Duration) (string, error) {
	return "", errPending
}

// Push signs a release folder or a bare model file, uploads it and rolls it out.
func (*Client) Push(ctx context.Context, path string, options PushOptions) (Rollout, error) {
	return Rollout{}, errPending
}

// Devices lists the fleet by name.
func (*Client) Devices(ctx context.Context) ([]Device, error) { return nil, errPending }
