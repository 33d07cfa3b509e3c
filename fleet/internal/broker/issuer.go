package broker

import (
	"crypto/ed25519"

	"github.com/nats-io/nkeys"
)

// issuer keeps its keys at hand. nkeys derives them from the seed at each use, which takes as long as a signature.
type issuer struct {
	nkeys.KeyPair
	name string
	key  ed25519.PrivateKey
}

func newIssuer(seed []byte) (i issuer, err error) {
	if i.KeyPair, err = nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed); err != nil {
		return i, err
	}
	i.key = ed25519.NewKeyFromSeed(seed)
	i.name, err = i.KeyPair.PublicKey()
	return i, err
}

func (i issuer) PublicKey() (string, error) { return i.name, nil }

func (i issuer) Sign(input []byte) ([]byte, error) { return ed25519.Sign(i.key, input), nil }
