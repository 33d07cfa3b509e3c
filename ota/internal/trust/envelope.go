package trust

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"slices"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/wire"
)

// The prefix keeps these signatures from passing for TUF's, which the same key makes.
const assignmentPrefix = "edged assignment v1\n"

// ErrForeign marks an assignment that the root does not vouch for.
var ErrForeign = errors.New("the assignment has no valid signature by this fleet's key: it was altered, or signed with another key")

type envelope struct {
	Signed     json.RawMessage `json:"signed"`
	Signatures [][]byte        `json:"signatures"`
}

// Seal signs an assignment with the online key, as an MQTT payload.
func Seal(assignment any, onlineKey ed25519.PrivateKey) ([]byte, error) {
	signed, err := json.Marshal(assignment)
	if err != nil {
		return nil, err
	}
	signature := ed25519.Sign(onlineKey, append([]byte(assignmentPrefix), signed...))
	return wire.Encode(envelope{signed, [][]byte{signature}})
}

// Unseal decodes an assignment only if the keys of root's timestamp role signed it.
func Unseal(root *Root, payload []byte, assignment any) error {
	var sealed envelope
	if err := wire.Decode(payload, &sealed); err != nil {
		return err
	}
	message := append([]byte(assignmentPrefix), sealed.Signed...)
	signers := map[string]bool{}
	for _, key := range keysOf(root, metadata.TIMESTAMP) {
		if slices.ContainsFunc(sealed.Signatures, func(s []byte) bool { return ed25519.Verify(key, message, s) }) {
			signers[string(key)] = true
		}
	}
	if len(signers) == 0 || len(signers) < root.Signed.Roles[metadata.TIMESTAMP].Threshold {
		return ErrForeign
	}
	return json.Unmarshal(sealed.Signed, assignment)
}
