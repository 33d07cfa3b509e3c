// Package api holds what the controller's HTTP routes accept and return.
package api

import (
	"fmt"
	"time"

	"edged/internal/wire"
)

// Device is one enrolled device, as it last reported.
type Device struct {
	Name     string     `json:"name"`
	ID       string     `json:"id"`
	Online   bool       `json:"online"`
	LastSeen *time.Time `json:"last_seen"` // nil before the first report
	wire.Report
	Updates []wire.Update `json:"updates"`           // each model's newest release, unless it serves
	Problem string        `json:"problem,omitempty"` // why the device rejects its assignment
}

// Rollout is the progress of one release through the fleet.
type Rollout struct {
	ID      int64    `json:"id"`
	Model   string   `json:"model"`
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	State   string   `json:"state"`
	Reason  string   `json:"reason,omitempty"` // why it halted
	Targets []Target `json:"targets"`
}

// The states of a Rollout.
const (
	Canary     = "canary"     // one device tries the release first
	Open       = "open"       // every device gets it
	Halted     = "halted"     // the canary refused it
	Superseded = "superseded" // a later push of the same model took over
)

// Target is one device's part in a rollout.
type Target struct {
	Device string `json:"device"`
	Online bool   `json:"online"`
	State  string `json:"state"` // Waiting, or the state of a wire.Update
	Reason string `json:"reason,omitempty"`
}

// Rejected reports whether the device has turned the release down, for now or for good.
func (t Target) Rejected() bool { return t.State == wire.Refused || t.State == wire.Failed }

// Waiting is the state of a Target that has not begun.
const Waiting = "waiting"

// TokenRequest asks for the secret of an enrolment token.
type TokenRequest struct {
	Uses            int   `json:"uses"`
	LifetimeSeconds int64 `json:"lifetime_seconds"`
}

// Check enforces the limits on a token.
func (t TokenRequest) Check() error {
	const maxUses, maxYears = 1_000_000, 10
	if t.Uses < 1 || t.Uses > maxUses {
		return fmt.Errorf("a token cannot have %d uses: give 1 to %d", t.Uses, maxUses)
	}
	if t.LifetimeSeconds < 1 || t.LifetimeSeconds > maxYears*366*24*60*60 {
		return fmt.Errorf("a token cannot last %d seconds: give 1 second to %d years", t.LifetimeSeconds, maxYears)
	}
	return nil
}

// TokenResponse is the controller's part of a token. The operator's client adds the pins.
type TokenResponse struct {
	Secret    []byte   `json:"secret"`
	Addresses []string `json:"addresses"`
}

// Hashes names blobs.
type Hashes struct {
	Hashes []string `json:"hashes"`
}

// Blobs uploads content.
type Blobs struct {
	Contents [][]byte `json:"contents"`
}

// Signed is TUF targets metadata, with the index of the release that it adds.
type Signed struct {
	Targets []byte `json:"targets"`
	Index   []byte `json:"index,omitempty"`
}

// RolloutRequest starts a rollout of a published release.
type RolloutRequest struct {
	Model     string `json:"model"`
	Version   string `json:"version"`
	Digest    string `json:"digest"`
	AllAtOnce bool   `json:"all_at_once"`
}
