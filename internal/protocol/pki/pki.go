// Package pki names, stores and checks the certificates of a fleet.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"time"
)

const (
	// ServerName is in every controller's certificate. Clients check it instead
	// of the address they dialled, so a controller can move.
	ServerName = "controller.edged.internal"
	// ControllerID is the controller's name as an MQTT client. No DeviceID can equal it.
	ControllerID = "controller"
)

// NotBefore is the start of every certificate: 1970, when boards without a battery boot.
var NotBefore = time.Unix(0, 0)

// AnyTime is a tls.Config's clock by which no certificate has expired. Where the controller
// checks membership itself, that lets a device return after years.
func AnyTime() time.Time { return NotBefore.Add(time.Hour) }

// NewKey makes a key of the kind that every TLS stack accepts.
func NewKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// DeviceID names a device in topics, and fits the 23 bytes of client ID that every broker allows.
func DeviceID(subjectPublicKeyInfo []byte) string {
	sum := sha256.Sum256(subjectPublicKeyInfo)
	return hex.EncodeToString(sum[:10])
}

// Certifies reports whether certificate is for key.
func Certifies(certificate *x509.Certificate, key crypto.Signer) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(certificate.PublicKey)
}

// Pool trusts one authority.
func Pool(authority *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(authority)
	return pool
}

// ClientTLS accepts only the controller of authority's fleet.
func ClientTLS(authority *x509.Certificate, own ...tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: Pool(authority), ServerName: ServerName, Certificates: own, MinVersion: tls.VersionTLS12}
}
