// Package ota is a device's end of updates over the air: it verifies, fetches and stores releases. It signs nothing.
//
// Three parties take part, and each has one package and one type:
//
//   - The operator's signing.Signer holds the TUF targets key. Only it can make a release.
//   - The controller's repository.Repository holds the online key, which signs the TUF
//     snapshot and timestamp, and assignments. It chooses among releases.
//   - A device's Store holds the TUF root, which vouches for both keys.
//
// A release is a TUF target: an index that gives the hash of each file and of
// its list of chunks. Bytes get their final name only once they match it, so
// nothing between the Signer and the Store needs to be trusted: a broker, a
// mirror and a bundle are all the same to it.
//
// Keys change by a new root, which the root keys of both it and the one before
// sign. Every party walks that chain from the root that it already trusts.
package ota

import (
	"edged/internal/protocol"
	"edged/ota/ledger"
)

// Release names one signed version of a model: its Name, its Version, and as Digest the SHA-256 of its index.
type Release = ledger.Release

// Assignment tells one device which releases to serve. A model that it does
// not name is left as it is.
type Assignment struct {
	Device   string     `json:"device"`
	Sequence int64      `json:"sequence"` // rises with every change
	Releases []Assigned `json:"releases"`
	// Remove names the models to stop serving, and to delete.
	Remove   []string          `json:"remove,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// RemoveOrders numbers the orders in Remove, as Assigned.Order does, by model.
	RemoveOrders map[string]int64 `json:"remove_orders,omitempty"`
	// Recalls names the orders that the device has reported holding, and that no longer apply to it.
	Recalls []protocol.Recall `json:"recalls,omitempty"`
}

// Assigned is a Release, and the Rollout that asked for it.
type Assigned = ledger.Assigned
