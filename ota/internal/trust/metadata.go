// Package trust signs and verifies TUF metadata, and documents vouched for by a TUF root.
package trust

import (
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// The metadata types that other packages handle.
type (
	Root    = metadata.Metadata[metadata.RootType]
	Targets = metadata.Metadata[metadata.TargetsType]
)

const (
	// OfflineLifetime is for what only the operator can sign again.
	OfflineLifetime = 10 * 365 * 24 * time.Hour
	// OnlineLifetime bounds how long stale metadata can pass for current.
	OnlineLifetime = 7 * 24 * time.Hour
	// TimestampPath is the one file of a repository that changes in place.
	TimestampPath = "metadata/timestamp.json"

	snapshotFile = "snapshot.json"
	targetsFile  = "targets.json"
)

// Path is the place in a repository of one version of a role's metadata.
func Path(role string, version int64) string {
	return fmt.Sprintf("metadata/%d.%s.json", version, role)
}

// Expiry is in the form that every TUF client reads: UTC, in whole seconds.
func Expiry(lifetime time.Duration) time.Time {
	return time.Now().Add(lifetime).UTC().Truncate(time.Second)
}

// Sign replaces meta's signatures and returns it encoded.
func Sign[T metadata.Roles](meta *metadata.Metadata[T], key ed25519.PrivateKey) ([]byte, error) {
	signer, err := signature.LoadED25519Signer(key)
	if err != nil {
		return nil, err
	}
	meta.ClearSignatures()
	if _, err := meta.Sign(signer); err != nil {
		return nil, err
	}
	return meta.ToBytes(false)
}

// NewRoot returns the first root of a repository.
func NewRoot(rootKey, targetsKey, onlineKey ed25519.PrivateKey) ([]byte, error) {
	root := metadata.Root(Expiry(OfflineLifetime))
	for role, key := range map[string]ed25519.PrivateKey{
		metadata.ROOT: rootKey, metadata.TARGETS: targetsKey,
		metadata.SNAPSHOT: onlineKey, metadata.TIMESTAMP: onlineKey,
	} {
		public, err := metadata.KeyFromPublicKey(key.Public())
		if err != nil {
			return nil, err
		}
		if err := root.Signed.AddKey(public, role); err != nil {
			return nil, err
		}
	}
	return Sign(root, rootKey)
}

// ParseRoot reads a root that has signed itself.
func ParseRoot(data []byte) (root *Root, err error) {
	defer survive(&err)
	if root, err = metadata.Root().FromBytes(data); err != nil {
		return nil, err
	}
	return root, root.VerifyDelegate(metadata.ROOT, root)
}

// ParseTargets reads targets metadata that root vouches for, expired or not.
func ParseTargets(root *Root, data []byte) (targets *Targets, err error) {
	defer survive(&err)
	if targets, err = metadata.Targets().FromBytes(data); err != nil {
		return nil, err
	}
	if err := root.VerifyDelegate(metadata.TARGETS, targets); err != nil {
		return nil, explain(metadata.TARGETS, err)
	}
	return targets, nil
}

// Vouches reports whether root lets key sign for role.
func Vouches(root *Root, role string, key ed25519.PrivateKey) bool {
	for _, public := range keysOf(root, role) {
		if public.Equal(key.Public()) {
			return true
		}
	}
	return false
}

func keysOf(root *Root, role string) (keys []ed25519.PublicKey) {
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

// survive turns a panic into an error. go-tuf panics on metadata that lacks an
// entry it expects, and no message may stop a device.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the TUF metadata is malformed: %v", cause)
	}
}
