// Package ota signs, stores, transfers and verifies releases.
//
// Three parties take part, and each has one type:
//
//   - The operator's Signer holds the TUF targets key. Only it can make a release.
//   - The controller's Repository holds the online key, which signs the TUF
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
	"encoding/json"
	"fmt"

	"edged/internal/protocol"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/ledger"
	"edged/ota/trust"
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

func releaseOf(x index.Index, encoded []byte) Release {
	return Release{Name: x.Name, Version: x.Version, Digest: blob.Sum(encoded).String()}
}

// signedDigest returns the digest signed for r's name and version, or "".
func signedDigest(r Release, targets *trust.Targets) string {
	if target := targets.Signed.Targets[index.Target(r.Name, r.Version)]; target != nil {
		return target.Hashes["sha256"].String()
	}
	return ""
}

// signedAnnex returns the hash of the annex that is signed with r, if there is one.
func signedAnnex(r Release, targets *trust.Targets) (blob.Hash, bool) {
	var custom index.Custom
	target := targets.Signed.Targets[index.Target(r.Name, r.Version)]
	ok := target != nil && target.Custom != nil && json.Unmarshal(*target.Custom, &custom) == nil
	return custom.Annex, ok && custom.Annex != blob.Hash{}
}

func checkSigned(r Release, targets *trust.Targets) error {
	if signed := signedDigest(r, targets); signed == "" || signed != r.Digest {
		return fmt.Errorf("the operator has not signed %s with the digest %.12s, or has unsigned it", r, r.Digest)
	}
	return nil
}
