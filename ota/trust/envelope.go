package trust

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/protocol"
)

// Kind is a signed document besides TUF's. It is signed
// with the document, so that no signature passes for one of another kind.
type Kind string

// The kinds of document.
const (
	Assignment Kind = "assignment"
	Bundle     Kind = "bundle"
	SignedTime Kind = "time"
	Request    Kind = "request"
	Attachment Kind = "attachment"
)

// role is the one that signs the kind. Files to run need the operator's keys, and the rest only the online key.
func (k Kind) role() string {
	if k == Attachment {
		return metadata.TARGETS
	}
	return metadata.TIMESTAMP
}

// Message is what the signature of a document covers.
func (k Kind) Message(signed []byte) []byte { return fmt.Appendf(nil, "edged %s v1\n%s", k, signed) }

// ErrForeign marks a document that the root does not vouch for.
var ErrForeign = errors.New("no valid signature by this fleet's key: it was altered, or signed with another key, as another fleet's or a revoked one")

// Envelope is a document with its signatures.
type Envelope struct {
	Signed     json.RawMessage `json:"signed"`
	Signatures [][]byte        `json:"signatures"`
}

// Unseal decodes a document only if the keys of root's role for it signed it, and returns one of them.
func (k Kind) Unseal(root *Root, payload []byte, document any) (signer ed25519.PublicKey, err error) {
	var sealed Envelope
	if err := protocol.Decode(payload, &sealed); err != nil {
		return nil, fmt.Errorf("the %s cannot be read: %w", k, err)
	}
	message := k.Message(sealed.Signed)
	signers := map[string]bool{}
	for _, key := range KeysOf(root, k.role()) {
		if slices.ContainsFunc(sealed.Signatures, func(s []byte) bool { return ed25519.Verify(key, message, s) }) {
			signer, signers[string(key)] = key, true
		}
	}
	if len(signers) == 0 || len(signers) < root.Signed.Roles[k.role()].Threshold {
		return nil, fmt.Errorf("the %s has %w", k, ErrForeign)
	}
	return signer, json.Unmarshal(sealed.Signed, document)
}
