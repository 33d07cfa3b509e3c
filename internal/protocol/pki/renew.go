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

const (
	deviceLifetime = 90 * 24 * time.Hour
	// RenewalPrefix starts a request for a new certificate. A device fetches it as if it were a file.
	RenewalPrefix = "certificate/"
)

// IssueRenewable is IssueDevice for a device that knows how to renew its certificate.
func (a Authority) IssueRenewable(id string, public crypto.PublicKey) (*x509.Certificate, error) {
	template := leaf(id, x509.ExtKeyUsageClientAuth)
	template.NotAfter = time.Now().Add(deviceLifetime)
	return a.sign(template, public)
}

// Expires reports whether a certificate will ever need renewing.
func Expires(certificate *x509.Certificate) bool { return certificate.NotAfter.Before(notAfter) }

// RenewalRequest asks for the successor of a certificate. It needs no signature,
// since a certificate is of use only to whoever has its key.
func RenewalRequest(held *x509.Certificate) string {
	return fmt.Sprintf("%s%s/%d", RenewalPrefix, base64.RawURLEncoding.EncodeToString(held.RawSubjectPublicKeyInfo), held.NotAfter.Unix())
}

// Renew answers a RenewalRequest. It returns nothing while the certificate has over
// two thirds of its life left: the controller's clock decides that, not the device's.
func (a Authority) Renew(request string, allowed func(deviceID string) bool) (der []byte, err error) {
	keyText, expiryText, _ := strings.Cut(strings.TrimPrefix(request, RenewalPrefix), "/")
	keyInfo, keyErr := base64.RawURLEncoding.DecodeString(keyText)
	public, parseErr := x509.ParsePKIXPublicKey(keyInfo)
	expiry, expiryErr := strconv.ParseInt(expiryText, 10, 64)
	if keyErr != nil || parseErr != nil || expiryErr != nil {
		return nil, errors.New("that is not a request for a certificate")
	}
	id := DeviceID(keyInfo)
	if !allowed(id) {
		return nil, fmt.Errorf("the device %s is not in this fleet: enrol it again with a new token", id)
	}
	if expiry > time.Now().Add(deviceLifetime*2/3).Unix() {
		return nil, nil
	}
	certificate, err := a.IssueRenewable(id, public)
	if err != nil {
		return nil, err
	}
	return certificate.Raw, nil
}
