package pki

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// RenewalPrefix starts a request for a new certificate. A device fetches it as if it were a file.
const RenewalPrefix = "certificate/"

// RenewalRequest asks for the successor of a certificate. It needs no signature,
// since a certificate is of use only to whoever has its key.
func RenewalRequest(held *x509.Certificate) string {
	return fmt.Sprintf("%s%s/%d", RenewalPrefix, base64.RawURLEncoding.EncodeToString(held.RawSubjectPublicKeyInfo), held.NotAfter.Unix())
}

// Renewal is what a RenewalRequest says of the certificate that a device holds.
type Renewal struct {
	DeviceID string
	Key      crypto.PublicKey
	Expires  time.Time
}

// ParseRenewal is the inverse of RenewalRequest.
func ParseRenewal(request string) (Renewal, error) {
	keyText, expiryText, _ := strings.Cut(strings.TrimPrefix(request, RenewalPrefix), "/")
	keyInfo, keyErr := base64.RawURLEncoding.DecodeString(keyText)
	key, parseErr := x509.ParsePKIXPublicKey(keyInfo)
	expiry, expiryErr := strconv.ParseInt(expiryText, 10, 64)
	if keyErr != nil || parseErr != nil || expiryErr != nil {
		return Renewal{}, errors.New("that is not a request for a certificate")
	}
	return Renewal{DeviceID: DeviceID(keyInfo), Key: key, Expires: time.Unix(expiry, 0)}, nil
}
