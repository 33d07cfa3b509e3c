// Package blob addresses content by its hash, and cuts files into chunks.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"edged/internal/format"
)

// A stored blob's first byte says how the rest is encoded. The hash covers the
// decoded content, so compressing a blob will not change any signature.
const plain = 1

// Overhead is how much longer than its content a stored blob may be.
const Overhead = 1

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

// Encode returns content's stored form.
func Encode(content []byte) []byte { return append([]byte{plain}, content...) }

// Decode returns a stored blob's content, provided that it has this hash.
func (h Hash) Decode(stored []byte) ([]byte, error) {
	if len(stored) == 0 {
		return nil, errors.New("it is empty")
	}
	if err := format.Check(int(stored[0]), plain); err != nil {
		return nil, err
	}
	if Sum(stored[1:]) != h {
		return nil, errors.New("its content does not match the signed hash")
	}
	return stored[1:], nil
}
