// Package trust verifies TUF metadata, and documents vouched for by a TUF root.
package trust

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"
)

// The metadata types that other packages handle.
type (
	Root    = metadata.Metadata[metadata.RootType]
	Targets = metadata.Metadata[metadata.TargetsType]
	Target  = metadata.TargetFiles
)

const (
	// OfflineLifetime is for what only the operator can sign again.
	OfflineLifetime = 10 * 365 * 24 * time.Hour
	// OnlineLifetime bounds how long stale metadata can pass for current.
	OnlineLifetime = 7 * 24 * time.Hour
	// TimestampPath is the one file of a repository that changes in place.
	TimestampPath = "metadata/timestamp.json"

	// SnapshotFile is the name by which a timestamp refers to the snapshot.
	SnapshotFile = "snapshot.json"
	// TargetsFile is the name by which a snapshot refers to the targets.
	TargetsFile = "targets.json"
)

// Path is the place in a repository of one version of a role's metadata.
func Path(role string, version int64) string {
	return fmt.Sprintf("metadata/%d.%s.json", version, role)
}

// KeyID is a key's name in TUF metadata.
func KeyID(public ed25519.PublicKey) string {
	key, _ := metadata.KeyFromPublicKey(public) // neither call fails on an Ed25519 key
	id, _ := key.ID()
	return id
}

// ParseRoot reads a root that has signed itself.
func ParseRoot(data []byte) (root *Root, err error) {
	defer Survive(&err)
	if root, err = metadata.Root().FromBytes(data); err != nil {
		return nil, err
	}
	return root, root.VerifyDelegate(metadata.ROOT, root)
}

// NextRoot reads the root that follows held, which the root keys of both must have signed.
func NextRoot(held *Root, data []byte) (next *Root, err error) {
	defer Survive(&err)
	next, err = (&trustedmetadata.TrustedMetadata{Root: held}).UpdateRoot(data)
	return next, explain(metadata.ROOT, err)
}

// ParseTargets reads targets metadata that root vouches for, expired or not.
func ParseTargets(root *Root, data []byte) (targets *Targets, err error) {
	defer Survive(&err)
	if targets, err = metadata.Targets().FromBytes(data); err != nil {
		return nil, err
	}
	if err := root.VerifyDelegate(metadata.TARGETS, targets); err != nil {
		return nil, explain(metadata.TARGETS, err)
	}
	return targets, nil
}

// Vouches reports whether root lets key sign for role.
func Vouches(root *Root, role string, key ed25519.PublicKey) bool {
	return slices.ContainsFunc(KeysOf(root, role), func(public ed25519.PublicKey) bool { return public.Equal(key) })
}

// KeysOf lists the keys that root names for role.
func KeysOf(root *Root, role string) (keys []ed25519.PublicKey) {
	if root.Signed.Roles[role] == nil {
		return nil
	}
	for _, id := range root.Signed.Roles[role].KeyIDs {
		if key := root.Signed.Keys[id]; key != nil {
			public, _ := key.ToPublicKey() // a key that cannot be read vouches for nothing
			if public, ok := public.(ed25519.PublicKey); ok && len(public) == ed25519.PublicKeySize {
				keys = append(keys, public)
			}
		}
	}
	return keys
}

// Survive turns a panic into an error. go-tuf panics on metadata that lacks an
// entry it expects, and no message may stop a device.
func Survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the TUF metadata is malformed: %v", cause)
	}
}

// Warnings says what only the operator can renew, from half a year before it expires.
func Warnings(root *Root, targets *Targets, now time.Time) (warnings []string) {
	const notice = 180 * 24 * time.Hour
	warn := func(what string, expires time.Time) {
		if left := expires.Sub(now); left < notice {
			verb := "expires"
			if left < 0 {
				verb = "expired"
			}
			warnings = append(warnings, fmt.Sprintf("%s %s on %s, which stops updates: run 'edgectl keys renew'", what, verb, expires.Format(time.DateOnly)))
		}
	}
	warn("the signing root", root.Signed.Expires)
	warn("the list of releases", targets.Signed.Expires)
	return warnings
}
