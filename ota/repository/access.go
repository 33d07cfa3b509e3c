package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"edged/internal/protocol/pki"
	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/trust"
)

// ErrNotAssigned refuses a file that belongs to none of a device's releases.
var ErrNotAssigned = errors.New("it belongs to no release that was pushed or bundled for this device")

// openPrefixes start the paths that every device may fetch.
var openPrefixes = []string{path.Dir(trust.TimestampPath) + "/", trust.TimePrefix, pki.RenewalPrefix}

// Entitlements says which releases are for which devices.
type Entitlements interface {
	IsMember(device string) bool
	// Entitled lists the device's releases, the likeliest to be fetched first. A member never loses one.
	Entitled(device string) []ota.Release
}

// Access decides which of a repository's files a device may fetch. It is safe for concurrent use.
type Access struct {
	fleet    Entitlements
	contents *contents
	// fetching holds, by device, the Release of its last blob, which nearly always has its next one too.
	fetching sync.Map
}

// NewAccess guards a repository.
func NewAccess(repository *Repository, fleet Entitlements) *Access {
	return &Access{fleet: fleet, contents: newContents(repository)}
}

// Check returns nil if the device may fetch the file, and ErrNotAssigned if it may not.
// Any other error means that the repository is too damaged to tell.
func (a *Access) Check(device, name string) error {
	if !fs.ValidPath(name) || !a.fleet.IsMember(device) {
		return ErrNotAssigned
	}
	if slices.ContainsFunc(openPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return nil
	}
	hash, err := blob.ParseHash(path.Base(name))
	if err == nil && hash.Path() == name {
		return a.checkBlob(device, hash)
	}
	for _, release := range a.fleet.Entitled(device) {
		digest, err := blob.ParseHash(release.Digest)
		if err == nil && index.Path(release.Name, release.Version, digest) == name {
			return nil
		}
	}
	return ErrNotAssigned
}

func (a *Access) checkBlob(device string, hash blob.Hash) error {
	stored, _ := a.fetching.Load(device)
	last, known := stored.(ota.Release)
	if known {
		found, _ := a.contents.hasBlob(last, hash) // the search below reports any damage
		if found {
			return nil
		}
	}
	releases := a.fleet.Entitled(device)
	// An annex is the first blob that a device asks for, and finding it takes no chunk lists.
	annexed, damage := a.contents.withAnnex(releases, hash)
	if annexed {
		return nil
	}
	for _, release := range releases {
		found, err := a.contents.hasBlob(release, hash)
		if found {
			a.fetching.Store(device, release)
			return nil
		}
		if err != nil && damage == nil {
			damage = fmt.Errorf("%s is damaged in the repository, so push it again: %w", release, err)
		}
	}
	if damage != nil {
		return fmt.Errorf("cannot tell whether the device may have it: %w", damage)
	}
	return ErrNotAssigned
}
