package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"

	"edged/internal/durable"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/jsonhttp"
	"edged/internal/protocol/pki"
	"edged/ota"
)

const (
	maxCertificateBytes = 8 << 10
	// A broker that refuses the device is a reason to ask for a certificate, but only this often.
	rescueEvery  = 10 * time.Minute
	probeTimeout = 10 * time.Second
)

// renewCertificate asks over MQTT. The controller answers only when a new one is due.
func (l *Link) renewCertificate(ctx context.Context, from ota.Source) error {
	held := l.who.certificate.Load().Leaf
	der, err := from(ctx, pki.RenewalRequest(held), maxCertificateBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.adopt(der)
}

// rescueCertificate asks over HTTPS, since a broker that checks dates refuses an expired certificate.
func (l *Link) rescueCertificate(ctx context.Context, refusal error) {
	held := l.who.certificate.Load().Leaf
	if jsonhttp.Unreachable(refusal) || time.Since(l.lastRescue) < rescueEvery {
		return
	}
	l.lastRescue = time.Now()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, address := range l.who.Controllers {
		var answer enroll.Renewal
		err := jsonhttp.New(address, pki.ClientTLS(l.who.authority), "").
			Call(ctx, http.MethodPost, enroll.RenewalRoute, enroll.Renewal{Request: pki.RenewalRequest(held)}, &answer)
		if err == nil && answer.Certificate != nil {
			err = l.adopt(answer.Certificate)
		}
		if err == nil {
			return
		}
		l.config.Log.Debug("cannot renew the certificate", "controller", address, "error", err)
	}
}

// adopt takes a later certificate of this fleet for the device's own key. Anything else would lock the device out.
func (l *Link) adopt(der []byte) error {
	held := l.who.certificate.Load()
	next, err := x509.ParseCertificate(der)
	if err == nil {
		err = next.CheckSignatureFrom(l.who.authority)
	}
	if err != nil {
		return fmt.Errorf("the new certificate is not this fleet's: %w", err)
	}
	if pki.DeviceID(next.RawSubjectPublicKeyInfo) != l.who.id || !next.NotAfter.After(held.Leaf.NotAfter) {
		return errors.New("the new certificate is another device's, or an old one")
	}
	if err := pki.SaveCertificate(filepath.Join(l.config.StateDir, certificateFile), der); err != nil {
		return err
	}
	durable.KeepSpare(filepath.Join(l.config.StateDir, certificateFile))
	l.who.certificate.Store(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: held.PrivateKey, Leaf: next})
	l.config.Log.Info("renewed the device's certificate", "expires", next.NotAfter.Format(time.DateOnly))
	return nil
}

// Expiry is that of the device's certificate.
func (l *Link) Expiry() time.Time { return l.who.certificate.Load().Leaf.NotAfter }

// Probe shakes hands with the device's broker, without taking over the daemon's session.
// The expiry is that of the device's certificate.
func Probe(ctx context.Context, stateDir string) (broker string, expiry time.Time, err error) {
	who, err := loadIdentity(stateDir)
	if err != nil {
		return "", expiry, err
	}
	expiry = who.certificate.Load().Leaf.NotAfter
	var failures []error
	for _, broker := range who.Brokers {
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		conn, err := (&tls.Dialer{Config: who.tls}).DialContext(attempt, "tcp", broker)
		cancel()
		if err == nil {
			_ = conn.Close()
			return broker, expiry, nil
		}
		failures = append(failures, fmt.Errorf("cannot reach %s: %w", broker, err))
	}
	return who.Brokers[0], expiry, errors.Join(failures...)
}
