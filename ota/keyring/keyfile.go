package keyring

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"edged/internal/format"
	"edged/ota/trust"
)

const (
	keyVersion   = 1
	publicPrefix = "ed25519:"
)

type storedKey struct {
	// Public names an encrypted key without its passphrase.
	Public    ed25519.PublicKey `json:"ed25519_public"`
	Seed      []byte            `json:"ed25519_seed,omitempty"`
	Encrypted json.RawMessage   `json:"encrypted_ed25519_seed,omitempty"`
}

// Generate makes a key and stores it at path, encrypted if there is a passphrase.
func Generate(path, passphrase string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return key, Save(path, key, passphrase)
}

// Save replaces the file at path.
func Save(path string, key ed25519.PrivateKey, passphrase string) (err error) {
	file := storedKey{Public: Public(key)}
	if passphrase == "" {
		file.Seed = key.Seed()
	} else if file.Encrypted, err = encrypted.Encrypt(key.Seed(), []byte(passphrase)); err != nil {
		return err
	}
	return format.Save(path, keyVersion, file)
}

func readKey(path string) (file storedKey, err error) {
	if err := format.Load(path, keyVersion, &file); err != nil {
		return file, fmt.Errorf("read the signing key: %w", err)
	}
	if len(file.Seed) == ed25519.SeedSize {
		file.Public = Public(ed25519.NewKeyFromSeed(file.Seed))
	}
	if len(file.Public) != ed25519.PublicKeySize {
		return storedKey{}, holdsNoKey(path)
	}
	return file, nil
}

func holdsNoKey(path string) error {
	return fmt.Errorf("%s holds no key: restore it from a backup", path)
}

// Encrypted reports whether the key at path needs a passphrase.
func Encrypted(path string) bool {
	file, err := readKey(path)
	return err == nil && file.Encrypted != nil
}

// Load reads a key. A key stored in the clear ignores the passphrase.
func Load(path, passphrase string) (ed25519.PrivateKey, error) {
	file, err := readKey(path)
	if err != nil {
		return nil, err
	}
	if file.Encrypted != nil {
		if passphrase == "" {
			return nil, fmt.Errorf("%s is encrypted: put its passphrase in EDGECTL_PASSPHRASE", path)
		}
		if file.Seed, err = encrypted.Decrypt(file.Encrypted, []byte(passphrase)); err != nil {
			return nil, fmt.Errorf("the passphrase does not open %s: check EDGECTL_PASSPHRASE (%w)", path, err)
		}
	}
	if len(file.Seed) != ed25519.SeedSize {
		return nil, holdsNoKey(path)
	}
	return ed25519.NewKeyFromSeed(file.Seed), nil
}

// FormatPublic writes a public key as people pass it to each other.
func FormatPublic(key ed25519.PublicKey) string { return publicPrefix + hex.EncodeToString(key) }

// ParsePublic is the inverse of FormatPublic.
func ParsePublic(text string) (ed25519.PublicKey, error) {
	digits, prefixed := strings.CutPrefix(strings.ToLower(strings.Join(strings.Fields(text), "")), publicPrefix)
	key, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%.90q is not a public key: give all of what 'edgectl keys new' printed", text)
	}
	return key, nil
}

// ShortID names a key for people.
func ShortID(key ed25519.PublicKey) string { return trust.KeyID(key)[:12] }

func shortIDs(keys []ed25519.PublicKey) string {
	var ids []string
	for _, key := range keys {
		ids = append(ids, ShortID(key))
	}
	return strings.Join(ids, ", ")
}
