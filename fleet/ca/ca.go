// Package ca issues the certificates of a fleet. No device links it.
package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"edged/internal/protocol/pki"
)

const deviceLifetime = 90 * 24 * time.Hour

// noExpiry is RFC 5280's date for a certificate that never expires. Only those of
// devices do, since a device's clock cannot be trusted to judge the controller's.
var noExpiry = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// Authority is a fleet's certificate authority.
type Authority struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// New makes a self-signed authority.
func New() (Authority, error) {
	key, err := pki.NewKey()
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
	template.NotBefore = pki.NotBefore
	template.BasicConstraintsValid = true
	if template.NotAfter.IsZero() {
		template.NotAfter = noExpiry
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

// IssueController returns a fresh key with a certificate for pki.ServerName and
// hosts. The chain ends with the authority, which an enrolling device knows only by its hash.
func (a Authority) IssueController(hosts []string) (tls.Certificate, error) {
	key, err := pki.NewKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := leaf(pki.ControllerID, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range append([]string{pki.ServerName}, hosts...) {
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

// IssueDevice returns a certificate that its device must renew, and that cannot pass for a server's.
func (a Authority) IssueDevice(id string, public crypto.PublicKey) (*x509.Certificate, error) {
	template := leaf(id, x509.ExtKeyUsageClientAuth)
	template.NotAfter = time.Now().Add(deviceLifetime)
	return a.sign(template, public)
}

// Renew answers a pki.RenewalRequest. It returns nothing while the certificate has over
// two thirds of its life left: the controller's clock decides that, not the device's.
func (a Authority) Renew(request string, allowed func(deviceID string) bool) (der []byte, err error) {
	held, err := pki.ParseRenewal(request)
	if err != nil {
		return nil, err
	}
	if !allowed(held.DeviceID) {
		return nil, fmt.Errorf("the device %s is not in this fleet: enrol it again with a new token", held.DeviceID)
	}
	if time.Until(held.Expires) > deviceLifetime*2/3 {
		return nil, nil
	}
	certificate, err := a.IssueDevice(held.DeviceID, held.Key)
	if err != nil {
		return nil, err
	}
	return certificate.Raw, nil
}
