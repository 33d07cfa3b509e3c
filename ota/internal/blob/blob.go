// Package blob addresses content by its hash, and cuts files into chunks.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Hash is a SHA-256, written in hexadecimal.
type Hash [sha256.Size]byte

// Sum hashes content.
func Sum(content []byte) Hash { return sha256.Sum256(content) }

// ParseHash is the inverse of String.
func ParseHash(text string) (h Hash, err error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(h) {
		return h, fmt.Errorf("%.80q is not a SHA-256 hash", text)
	}
	return Hash(raw), nil
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}

// Path is the blob's place in a repository.
func (h Hash) Path() string {
	name := h.String()
	return "blobs/" + name[:2] + "/" + name
}
