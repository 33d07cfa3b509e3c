package link

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edged/internal/backoff"
	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/jsonhttp"
	"edged/internal/protocol/pki"
	"edged/ota"
)

const enrollTimeout = time.Minute

// Enroll joins the token's fleet. An empty name means the host name, with a
// suffix if that is taken. Enrolling again in the same fleet keeps the device's
// name and releases, and takes up the controller's current addresses.
func Enroll(ctx context.Context, stateDir, token, name string) (enrolledName string, err error) {
	invitation, err := enroll.ParseToken(token)
	if err != nil {
		return "", err
	}
	request := enroll.Request{Secret: invitation.Secret[:], AnyName: name == "", Renews: true, Root: invitation.Root[:]}
	if request.AnyName {
		request.Name = hostName()
	} else if request.Name, err = enroll.CleanName(name); err != nil {
		return "", err
	}
	if err := checkSameFleet(stateDir, invitation); err != nil {
		return "", err
	}
	if request.CSR, err = signingRequest(stateDir); err != nil {
		return "", fmt.Errorf("%w: run as a user who may write there, or choose another --state-dir", err)
	}
	ctx, cancel := context.WithTimeout(ctx, enrollTimeout)
	defer cancel()
	answer, authority, err := askAny(ctx, invitation, request)
	if err != nil {
		return "", err
	}
	if sha256.Sum256(answer.Root) != invitation.Root {
		return "", errors.New("the controller's signing root is not the one that the token names: check the controller's repository folder, and make a new token")
	}
	if err := errors.Join(
		ota.TrustRoot(filepath.Join(stateDir, storeDir), answer.Root),
		pki.SaveCertificate(filepath.Join(stateDir, authorityFile), authority.Raw),
		pki.SaveCertificate(filepath.Join(stateDir, certificateFile), answer.Certificate),
	); err != nil {
		return "", err
	}
	return answer.Name, format.Save(filepath.Join(stateDir, membershipFile), membershipVersion, membership{answer.Name, answer.Brokers, invitation.Addresses})
}

func hostName() string {
	host, _ := os.Hostname() // without one, the fallback serves
	if name, err := enroll.CleanName(host); err == nil {
		return name
	}
	return "device"
}

func checkSameFleet(stateDir string, invitation enroll.Token) error {
	if !Enrolled(stateDir) {
		return nil
	}
	var held membership
	if err := format.Load(filepath.Join(stateDir, membershipFile), membershipVersion, &held); errors.Is(err, format.ErrNewer) {
		return err
	}
	if authority, err := pki.LoadCertificate(filepath.Join(stateDir, authorityFile)); err == nil && sha256.Sum256(authority.Raw) != invitation.Authority {
		return fmt.Errorf("this device is already enrolled in another fleet, as %q: to move it, stop edged, delete %s and %s, and enrol again",
			held.Name, filepath.Join(stateDir, identityDir), filepath.Join(stateDir, storeDir))
	}
	return nil
}

func signingRequest(stateDir string) ([]byte, error) {
	if err := durable.MkdirAll(stateDir, 0o750); err != nil {
		return nil, err
	}
	if err := durable.MkdirAll(filepath.Join(stateDir, identityDir), 0o700); err != nil {
		return nil, err
	}
	key, err := ownKey(stateDir)
	if err != nil {
		return nil, err
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// askAny tries each of the token's addresses, and waits a little for a controller that is starting.
func askAny(ctx context.Context, invitation enroll.Token, request enroll.Request) (answer enroll.Response, authority *x509.Certificate, err error) {
	config := pinnedTLS(invitation.Authority, &authority)
	delay := backoff.Delay{First: 100 * time.Millisecond, Longest: time.Second}
	for start := time.Now(); ; {
		var failures []error
		for _, address := range invitation.Addresses {
			err := jsonhttp.New(address, config, "").Call(ctx, http.MethodPost, enroll.Route, request, &answer)
			if _, refused := errors.AsType[*jsonhttp.Refusal](err); refused || err == nil {
				preferHostOf(address, answer.Brokers)
				return answer, authority, err
			}
			failures = append(failures, fmt.Errorf("%s: %w", address, err))
		}
		if !slices.ContainsFunc(failures, jsonhttp.Unreachable) || time.Since(start) > jsonhttp.Patience || !delay.Sleep(ctx) {
			return answer, nil, fmt.Errorf("cannot reach the controller: check that 'edgectl serve' is running and that its port is open to this device\n%w", errors.Join(failures...))
		}
	}
}

// preferHostOf moves the broker on the host that has just answered to the front.
func preferHostOf(address string, brokers []string) {
	host := func(address string) string {
		host, _, _ := net.SplitHostPort(address) // a malformed address matches no good one
		return host
	}
	if i := slices.IndexFunc(brokers, func(broker string) bool { return host(broker) == host(address) }); i > 0 {
		brokers[0], brokers[i] = brokers[i], brokers[0]
	}
}

// pinnedTLS accepts only a controller certified by the authority with this hash, and stores that authority.
func pinnedTLS(pin [sha256.Size]byte, authority **x509.Certificate) *tls.Config {
	return &tls.Config{
		ServerName:         pki.ServerName,
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection does it instead, before the secret is sent
		VerifyConnection: func(state tls.ConnectionState) error {
			last := state.PeerCertificates[len(state.PeerCertificates)-1]
			if sha256.Sum256(last.Raw) != pin {
				return errors.New("this is not the controller that made the token")
			}
			*authority = last
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: pki.Pool(last), DNSName: pki.ServerName, CurrentTime: pki.AnyTime()})
			return err
		},
	}
}
