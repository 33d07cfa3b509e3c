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

	"edged/agent/internal/update"
	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol/pki"
)

// Paths under the state folder.
const (
	identityDir     = "identity"
	keyFile         = identityDir + "/device.key"
	certificateFile = identityDir + "/device.crt"
	authorityFile   = identityDir + "/ca.crt"
	membershipFile  = identityDir + "/enrolment.json" // written last: it marks the device as enrolled
	storeDir        = update.StoreDir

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

// DeviceID is the device's name in topics and assignments.
func DeviceID(stateDir string) (string, error) {
	who, err := loadIdentity(stateDir)
	return who.id, err
}

// loadIdentity keeps a spare of each file that it reads whole, since a device that loses one needs a visit.
func loadIdentity(stateDir string) (who identity, err error) {
	var key crypto.Signer
	var certificate, authority *x509.Certificate
	for _, file := range []struct {
		name string
		read func(path string) error
	}{
		{membershipFile, func(path string) error {
			who.membership = membership{}
			if err := format.Load(path, membershipVersion, &who.membership); err != nil || len(who.Brokers) > 0 {
				return err
			}
			return errors.New("no broker is known")
		}},
		{authorityFile, func(path string) (err error) {
			if authority, err = pki.LoadCertificate(path); err != nil {
				return err
			}
			return authority.CheckSignatureFrom(authority)
		}},
		{certificateFile, func(path string) (err error) {
			if certificate, err = pki.LoadCertificate(path); err != nil {
				return err
			}
			return certificate.CheckSignatureFrom(authority)
		}},
		{keyFile, func(path string) (err error) {
			if key, err = pki.LoadKey(path); err != nil || pki.Certifies(certificate, key) {
				return err
			}
			return fmt.Errorf("%s is not the key of the device's certificate", path)
		}},
	} {
		path := filepath.Join(stateDir, file.name)
		switch usedSpare, err := durable.ReadOrSpare(path, file.read, format.ErrNewer); {
		case errors.Is(err, format.ErrNewer):
			return who, err
		case err != nil:
			return who, unusable(err)
		case !usedSpare:
			durable.KeepSpare(path)
		}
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
