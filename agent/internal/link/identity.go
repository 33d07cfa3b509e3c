package link

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"edged/internal/format"
	"edged/internal/pki"
)

// Paths under the state folder.
const (
	identityDir     = "identity"
	keyFile         = identityDir + "/device.key"
	certificateFile = identityDir + "/device.crt"
	authorityFile   = identityDir + "/ca.crt"
	membershipFile  = identityDir + "/enrolment.json" // written last: it marks the device as enrolled
	storeDir        = "ota"

	membershipVersion = 1
)

type membership struct {
	Name    string   `json:"name"`
	Brokers []string `json:"brokers"`
	// Controllers are the HTTPS addresses, for renewing a certificate that a broker no longer takes.
	Controllers []string `json:"controllers,omitempty"`
}

type identity struct {
	membership
	id          string
	tls         *tls.Config
	authority   *x509.Certificate
	certificate *atomic.Pointer[tls.Certificate]
}

// Enrolled reports whether Enroll has succeeded in stateDir. A folder that
// cannot be read counts as enrolled, so that doubt never allows unsigned models.
func Enrolled(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, membershipFile))
	return err == nil || errors.Is(err, fs.ErrPermission)
}

func loadIdentity(stateDir string) (identity, error) {
	var who identity
	if err := format.Load(filepath.Join(stateDir, membershipFile), membershipVersion, &who.membership); errors.Is(err, format.ErrNewer) {
		return who, err
	} else if err != nil {
		return who, unusable(err)
	} else if len(who.Brokers) == 0 {
		return who, unusable(errors.New("no broker is known"))
	}
	key, keyErr := pki.LoadKey(filepath.Join(stateDir, keyFile))
	certificate, certificateErr := pki.LoadCertificate(filepath.Join(stateDir, certificateFile))
	authority, authorityErr := pki.LoadCertificate(filepath.Join(stateDir, authorityFile))
	if err := errors.Join(keyErr, certificateErr, authorityErr); err != nil {
		return who, unusable(err)
	}
	own := new(atomic.Pointer[tls.Certificate])
	own.Store(&tls.Certificate{Certificate: [][]byte{certificate.Raw}, PrivateKey: key, Leaf: certificate})
	who.id, who.authority, who.certificate, who.tls = certificate.Subject.CommonName, authority, own, pki.ClientTLS(authority)
	who.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.Load(), nil }
	who.tls.Time = pki.AnyTime
	return who, nil
}

func unusable(cause error) error {
	return fmt.Errorf("the device has no usable identity: run 'edged enroll' with a token from 'edgectl token' (%w)", cause)
}

// ownKey keeps the key of an earlier attempt, by which the controller recognises a repeat.
func ownKey(stateDir string) (crypto.Signer, error) {
	path := filepath.Join(stateDir, keyFile)
	key, err := pki.LoadKey(path)
	if err == nil || errors.Is(err, fs.ErrPermission) {
		return key, err
	}
	if key, err = pki.NewKey(); err != nil {
		return nil, err
	}
	return key, pki.SaveKey(path, key)
}
