// Package pki issues and checks the certificates of a fleet.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"net"
	"time"
)

const (
	// ServerName is in every controller's certificate. Clients check it instead
	// of the address they dialled, so a controller can move.
	ServerName = "controller.edged.internal"
	// ControllerID is the controller's name as an MQTT client. No DeviceID can equal it.
	ControllerID = "controller"
)

// Certificates are valid from 1970, when boards without a battery boot. Only those of
// devices expire, since a device's clock cannot be trusted to judge the controller's.
var (
	notBefore = time.Unix(0, 0)
	notAfter  = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC) // RFC 5280's "no expiry"
)

// AnyTime is a tls.Config's clock by which no certificate has expired. Where the controller
// checks membership itself, that lets a device return after years.
func AnyTime() time.Time { return notBefore.Add(time.Hour) }

// NewKey makes a key of the kind that every TLS stack accepts.
func NewKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// DeviceID names a device in topics, and fits the 23 bytes of client ID that every broker allows.
func DeviceID(subjectPublicKeyInfo []byte) string {
	sum := sha256.Sum256(subjectPublicKeyInfo)
	return hex.EncodeToString(sum[:10])
}

// Authority is a fleet's certificate authority.
type Authority struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// NewAuthority makes a self-signed authority.
func NewAuthority() (Authority, error) {
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "edged fleet " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	certificate, err := Authority{template, key}.sign(template, key.Public())
	return Authority{certificate, key}, err
}

func (a Authority) sign(template *x509.Certificate, public crypto.PublicKey) (*x509.Certificate, error) {
	template.NotBefore, template.BasicConstraintsValid = notBefore, true
	if template.NotAfter.IsZero() {
		template.NotAfter = notAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, public, a.Key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func leaf(name string, usages ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usages}
}

// IssueDevice returns a certificate that never expires, and cannot pass for a server's.
func (a Authority) IssueDevice(id string, public crypto.PublicKey) (*x509.Certificate, error) {
	return a.sign(leaf(id, x509.ExtKeyUsageClientAuth), public)
}

// IssueController returns a fresh key with a certificate for ServerName and
// hosts. The chain ends with the authority, which an enrolling device knows only by its hash.
func (a Authority) IssueController(hosts []string) (tls.Certificate, error) {
	key, err := NewKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := leaf(ControllerID, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range append([]string{ServerName}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, err := a.sign(template, key.Public())
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{certificate.Raw, a.Certificate.Raw}, PrivateKey: key}, nil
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
