// Package api holds what the controller's HTTP routes accept and return.
package api

import (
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

// Waiting is the state of a Target that has not begun.
const Waiting = "waiting"
