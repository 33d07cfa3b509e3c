package keyring

import (
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota/trust"
)

// Sign replaces meta's signatures and returns it encoded.
func Sign[T metadata.Roles](meta *metadata.Metadata[T], keys ...ed25519.PrivateKey) ([]byte, error) {
	meta.ClearSignatures()
	return Countersign(meta, keys...)
}

// Countersign adds to meta's signatures and returns it encoded.
func Countersign[T metadata.Roles](meta *metadata.Metadata[T], keys ...ed25519.PrivateKey) ([]byte, error) {
	for _, key := range keys {
		signer, err := signature.LoadED25519Signer(key)
		if err != nil {
			return nil, err
		}
		id := trust.KeyID(Public(key))
		meta.Signatures = slices.DeleteFunc(meta.Signatures, func(s metadata.Signature) bool { return s.KeyID == id })
		if _, err := meta.Sign(signer); err != nil {
			return nil, err
		}
	}
	return meta.ToBytes(false)
}

// Public returns a key's public half.
func Public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// NewRoot returns the first root of a repository.
func NewRoot(rootKey, targetsKey, onlineKey ed25519.PrivateKey, expires time.Time) ([]byte, error) {
	root := metadata.Root(expires)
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
