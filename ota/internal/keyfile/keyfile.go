// Package keyfile stores signing keys, encrypted when there is a passphrase.
package keyfile

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"edged/internal/format"
)

const version = 1

type stored struct {
	Seed      []byte          `json:"ed25519_seed,omitempty"`
	Encrypted json.RawMessage `json:"encrypted_ed25519_seed,omitempty"`
}

// Generate makes a key and stores it at path.
func Generate(path, passphrase string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	file := stored{Seed: key.Seed()}
	if passphrase != "" {
		sealed, err := encrypted.Encrypt(key.Seed(), []byte(passphrase))
		if err != nil {
			return nil, err
		}
		file = stored{Encrypted: sealed}
	}
	return key, format.Save(path, version, file)
}

// Load reads a key. A key stored in the clear ignores the passphrase.
func Load(path, passphrase string) (ed25519.PrivateKey, error) {
	var file stored
	if err := format.Load(path, version, &file); err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if file.Encrypted != nil {
		if passphrase == "" {
			return nil, fmt.Errorf("%s is encrypted: put its passphrase in EDGECTL_PASSPHRASE", path)
		}
		var err error
		if file.Seed, err = encrypted.Decrypt(file.Encrypted, []byte(passphrase)); err != nil {
			return nil, fmt.Errorf("the passphrase does not open %s: check EDGECTL_PASSPHRASE (%w)", path, err)
		}
	}
	if len(file.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s holds no key: restore it from a backup", path)
	}
	return ed25519.NewKeyFromSeed(file.Seed), nil
}
