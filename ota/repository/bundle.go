package repository

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"edged/internal/format"
	"edged/ota"
	"edged/ota/internal/bundle"
	"edged/ota/internal/online"
	"edged/ota/internal/signed"
	"edged/ota/trust"
)

// SealBundle returns the header for signing.Draft.WriteBundle: an order to serve a published release,
// for the devices with these IDs or else for all, and the metadata that vouches for it.
func (r *Repository) SealBundle(release ota.Release, devices []string, lifetime time.Duration) (sealed []byte, err error) {
	err = r.change(func(a *authority, head online.Head) error {
		if r.laterRoots(a).pending() {
			return errBehind
		}
		targets, err := r.parseList(a.root, head.Targets)
		if err != nil {
			return err
		}
		annex, err := signed.Annex(release, targets)
		if err != nil {
			return err
		}
		header := bundle.Header{Carried: trust.Carried{Roots: a.roots, Targets: head.Targets}}
		if header.Index, err = r.readIndex(release); err != nil {
			return err
		}
		if header.Annex, err = r.readBlob(annex); err != nil {
			return err
		}
		sum := sha256.Sum256(head.Targets)
		order := trust.Order{Devices: devices, Number: r.Next(), Issued: r.clock.Now().UTC(), Expires: r.clock.Expiry(lifetime), TargetsSHA256: sum[:]}
		if order.Release, err = json.Marshal(release); err != nil {
			return err
		}
		if header.Order, err = online.Seal(trust.Bundle, order, a.onlineKey); err != nil {
			return fmt.Errorf("name fewer devices: %w", err)
		}
		sealed, err = format.Marshal(bundle.Version, header)
		return err
	})
	return sealed, err
}
