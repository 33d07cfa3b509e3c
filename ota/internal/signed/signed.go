// Package signed finds what the operator has signed for a release.
package signed

import (
	"encoding/json"
	"errors"
	"fmt"

	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/ledger"
	"edged/ota/trust"
)

// Release names the release that an index, and its encoded form, describe.
func Release(x index.Index, encoded []byte) ledger.Release {
	return ledger.Release{Name: x.Name, Version: x.Version, Digest: blob.Sum(encoded).String()}
}

// Index reads an index, provided that it has r's digest.
func Index(r ledger.Release, data []byte) (index.Index, error) {
	if blob.Sum(data).String() != r.Digest {
		return index.Index{}, errors.New("the release's index does not match the signed hash")
	}
	return index.Parse(data)
}

// Digest returns the digest signed for r's name and version, or "".
func Digest(r ledger.Release, targets *trust.Targets) string {
	if target := targets.Signed.Targets[index.Target(r.Name, r.Version)]; target != nil {
		return target.Hashes["sha256"].String()
	}
	return ""
}

// Annex is Check, and also returns the hash of the annex that is signed with r.
func Annex(r ledger.Release, targets *trust.Targets) (blob.Hash, error) {
	if err := Check(r, targets); err != nil {
		return blob.Hash{}, err
	}
	var custom index.Custom
	field := targets.Signed.Targets[index.Target(r.Name, r.Version)].Custom
	if field == nil || json.Unmarshal(*field, &custom) != nil || custom.Annex == (blob.Hash{}) {
		return blob.Hash{}, fmt.Errorf("%s was signed without the annex that lists its variants: push or bundle it again", r)
	}
	return custom.Annex, nil
}

// Check fails unless targets lists r with its digest.
func Check(r ledger.Release, targets *trust.Targets) error {
	if signed := Digest(r, targets); signed == "" || signed != r.Digest {
		return fmt.Errorf("the operator has not signed %s with the digest %.12s, or has unsigned it", r, r.Digest)
	}
	return nil
}
