package online

import (
	"crypto/ed25519"
	"encoding/json"
	"time"

	"edged/internal/protocol"
	"edged/ota/trust"
)

// Seal signs a document, as an MQTT payload that kind.Unseal reads.
func Seal(kind trust.Kind, document any, keys ...ed25519.PrivateKey) ([]byte, error) {
	signed, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	sealed := trust.Envelope{Signed: signed}
	for _, key := range keys {
		sealed.Signatures = append(sealed.Signatures, ed25519.Sign(key, kind.Message(signed)))
	}
	return protocol.Encode(sealed)
}

// TellTime answers a request for trust.TimePrefix and nonce.
func TellTime(nonce string, now time.Time, number int64, key ed25519.PrivateKey) ([]byte, error) {
	return Seal(trust.SignedTime, trust.StatedTime{Nonce: nonce, Unix: now.Unix(), Number: number}, key)
}
