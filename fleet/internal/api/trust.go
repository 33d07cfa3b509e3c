package api

import (
	"fmt"
	"time"

	"edged/ota"
	"edged/ota/keyring"
)

// Token describes an enrolment token, without its secret.
type Token struct {
	ID       string    `json:"id"`
	UsesLeft int       `json:"uses_left"`
	Expires  time.Time `json:"expires"`
}

// Removal says what removing a device did.
type Removal struct {
	ID string `json:"id"`
	// Tokens are those that the device had used and that could still admit devices, as they were before.
	Tokens       []Token `json:"tokens"`
	TokensClosed bool    `json:"tokens_closed"`
}

// Keys is a fleet's signed metadata, and what is about to expire in it.
type Keys struct {
	keyring.State
	Warnings []string `json:"warnings,omitempty"`
}

// Amendment is the next root, the next targets metadata, or both.
type Amendment struct {
	Root    []byte `json:"root,omitempty"`
	Targets []byte `json:"targets,omitempty"`
	// Roots, from version 1, lead up to Root. The controller takes those that a restore has lost.
	Roots [][]byte `json:"roots,omitempty"`
	// Abandon, alone, gives up the later roots that devices have handed a restored controller.
	Abandon bool `json:"abandon,omitempty"`
}

// OnlineKey is the public half of a key that the controller has just made.
type OnlineKey struct {
	Public []byte `json:"public"`
}

// BundleRequest asks the controller to order a published release onto devices, by ID, or onto all.
type BundleRequest struct {
	ota.Release
	Devices         []string `json:"devices,omitempty"`
	LifetimeSeconds int64    `json:"lifetime_seconds"`
}

// Check enforces the limits on a bundle.
func (b BundleRequest) Check() error {
	const maxYears = 10
	if b.LifetimeSeconds < 1 || b.LifetimeSeconds > maxYears*366*24*60*60 {
		return fmt.Errorf("a bundle cannot last %d seconds: give 1 second to %d years", b.LifetimeSeconds, maxYears)
	}
	return nil
}

// BundleHeader starts a bundle.
type BundleHeader struct {
	Header []byte `json:"header"`
}
