package link

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"edged/fleet/ca"
	"edged/internal/protocol/pki"
)

func (b *board) certificate() *x509.Certificate {
	certificate, err := pki.LoadCertificate(filepath.Join(b.dir, certificateFile))
	must(b.t, err)
	return certificate
}

// age gives a board the certificate that it would hold after three years in a box.
func (s *site) age(b *board) {
	authority, certificateErr := pki.LoadCertificate(filepath.Join(s.dir, "ca.crt"))
	key, keyErr := pki.LoadKey(filepath.Join(s.dir, "controller", "ca.key"))
	must(s.t, errors.Join(certificateErr, keyErr))
	old := b.certificate()
	old.NotAfter = old.NotAfter.AddDate(-3, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, old, authority, old.PublicKey, key)
	must(s.t, err)
	must(s.t, pki.SaveCertificate(filepath.Join(b.dir, certificateFile), der))
}

func (b *board) awaitFreshCertificate() {
	eventually(b.t, "a fresh certificate", func() bool { return time.Until(b.certificate().NotAfter) > 89*24*time.Hour })
}

func TestAnExpiredCertificateConnectsAndRenewsItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.enrolled("a")
	if left := time.Until(a.certificate().NotAfter); left > 91*24*time.Hour {
		t.Errorf("a new certificate lasts %s", left)
	}
	s.age(a)
	l, err := New(Config{StateDir: a.dir, Host: a, Interval: func() time.Duration { return 100 * time.Millisecond }})
	must(t, err)
	l.who.Controllers = nil // MQTT alone
	if year := l.who.tls.Time().UTC().Year(); year != 1970 {
		t.Errorf("the handshake goes by the year %d, so a clock at epoch 0 is untested", year)
	}
	background(t, l.Run)
	a.awaitFreshCertificate()
	wantError(t, l.adopt(s.enrolled("b").certificate().Raw), "another device's")
	wantError(t, l.adopt(newSite(t).enrolled("a").certificate().Raw), "not this fleet's")
}

func TestABrokerThatChecksDatesSendsOnlyMembersForANewCertificate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, removed := s.enrolled("a"), s.enrolled("removed")
	must(t, s.remove("removed"))
	authority, certificateErr := pki.LoadCertificate(filepath.Join(s.dir, "ca.crt"))
	key, keyErr := pki.LoadKey(filepath.Join(s.dir, "controller", "ca.key"))
	must(t, errors.Join(certificateErr, keyErr))
	own, err := ca.Authority{Certificate: authority, Key: key}.IssueController(nil)
	must(t, err)
	strict, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{own}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(authority)})
	must(t, err)
	defer strict.Close()
	go func() {
		for conn, err := strict.Accept(); err == nil; conn, err = strict.Accept() {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	links := map[*board]*Link{}
	for _, b := range []*board{a, removed} {
		s.age(b)
		links[b], err = New(Config{StateDir: b.dir, Host: b})
		must(t, err)
		links[b].who.Brokers = []string{strict.Addr().String()}
	}
	background(t, links[a].Run)
	a.awaitFreshCertificate()
	if links[removed].rescueCertificate(t.Context(), errors.New("refused")); time.Until(removed.certificate().NotAfter) > 0 {
		t.Error("a removed device got a new certificate")
	}
}

func TestARevokedTokenAdmitsNobodyElse(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token, other := s.token(5), s.token(2)
	_, err := Enroll(t.Context(), t.TempDir(), token, "a")
	must(t, err)
	must(t, s.RevokeEnrolmentToken(t.Context(), token))
	_, err = Enroll(t.Context(), t.TempDir(), token, "b")
	wantError(t, err, "does not know this token")
	left, err := s.EnrolmentTokens(t.Context())
	if err != nil || len(left) != 1 || left[0].UsesLeft != 2 {
		t.Fatalf("the tokens are %v: %v", left, err)
	}
	must(t, s.RevokeEnrolmentToken(t.Context(), left[0].ID))
	wantError(t, s.RevokeEnrolmentToken(t.Context(), other), "there is no token")
}
