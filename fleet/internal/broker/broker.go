// Package broker embeds nats-server as an MQTT broker with mutual TLS.
package broker

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"edged/internal/protocol"
	"edged/internal/protocol/pki"
)

const (
	startTimeout = 30 * time.Second
	// The default of 2 s is too short when a whole fleet reconnects.
	handshakeSeconds = 20
	// A subscription takes two when it ends in a wildcard.
	maxSubscriptions = 32
	gatekeeperUser   = "gatekeeper"
	// Admitting a client costs three signatures, so a fleet that reconnects keeps several cores busy.
	gatekeepers = 4
)

// Config sets up a Broker.
type Config struct {
	Host        string // empty for every interface
	Port        int
	Dir         string // for scratch state, which is deleted at each start
	Certificate tls.Certificate
	Authority   *x509.Certificate
	IsMember    func(deviceID string) bool
	Log         *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	// Pass is an ALPN protocol with which the controller's own clients go ahead of a returning fleet.
	Pass string

	server     *server.Server
	gatekeeper *nats.Conn
}

// Start returns once the broker admits clients.
func Start(config Config) (_ *Broker, err error) {
	// The protocol leaves nothing with the broker, so state from a crash can only do harm.
	if err := os.RemoveAll(config.Dir); err != nil {
		return nil, err
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it never fails
	issuer, err := newIssuer(seed)
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	b := &Broker{Pass: rand.Text()}
	if b.server, err = server.NewServer(options(config, issuer.name, password, b.Pass)); err != nil {
		return nil, fmt.Errorf("set up the broker: %w", err)
	}
	defer func() {
		if err != nil {
			b.Stop()
		}
	}()
	log := logger{config.Log, make(chan error, 1)}
	b.server.SetLogger(log, false, false)
	b.server.Start()
	select {
	case err := <-log.fatal:
		return nil, fmt.Errorf("start the broker: %w", err)
	default:
	}
	if !b.server.ReadyForConnections(startTimeout) {
		return nil, errors.New("the broker did not start")
	}
	if b.gatekeeper, err = nats.Connect("", nats.InProcessServer(b.server), nats.UserInfo(gatekeeperUser, password), nats.Timeout(startTimeout), nats.MaxReconnects(-1)); err != nil {
		return nil, err
	}
	if err := (gate{issuer: issuer, isMember: config.IsMember, log: config.Log}).listen(b.gatekeeper); err != nil {
		return nil, err
	}
	return b, b.gatekeeper.Flush()
}

func options(config Config, issuer, password, pass string) *server.Options {
	return &server.Options{
		ServerName: "edged", NoSigs: true,
		DontListen: true, // no NATS port: MQTT is the only way in
		JetStream:  true, StoreDir: config.Dir, DisableJetStreamBanner: true,
		MaxPayload: protocol.MaxPacket, MaxSubs: maxSubscriptions, AuthTimeout: handshakeSeconds,
		Users: []*server.User{{Username: gatekeeperUser, Password: password, AllowedConnectionTypes: map[string]struct{}{"IN_PROCESS": {}}}},
		// Only an auth callout sees the client ID, by which one device could evict another.
		AuthCallout: &server.AuthCallout{Issuer: issuer, AuthUsers: []string{gatekeeperUser}},
		MQTT: server.MQTTOpts{
			Host: config.Host, Port: config.Port, TLSTimeout: handshakeSeconds, AuthTimeout: handshakeSeconds,
			TLSConfig: &tls.Config{
				Certificates: []tls.Certificate{config.Certificate}, MinVersion: tls.VersionTLS12,
				ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(config.Authority),
				GetConfigForClient: paceHandshakes(pass),
				Time:               pki.AnyTime, SessionTicketsDisabled: true, // the gate decides by membership, not by dates
			},
		},
	}
}

// Evict disconnects a device that is no longer a member.
func (b *Broker) Evict(deviceID string) error {
	found, err := b.server.Connz(&server.ConnzOptions{MQTTClient: deviceID})
	if err != nil {
		return err
	}
	for _, conn := range found.Conns {
		_ = b.server.DisconnectClientByID(conn.Cid) // fails only if it has already gone
	}
	return nil
}

// Stop disconnects everyone.
func (b *Broker) Stop() {
	if b.gatekeeper != nil {
		b.gatekeeper.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger passes on nats-server's errors, and keeps its chatter for debugging.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (l logger) Tracef(string, ...any)  {}
func (l logger) Debugf(string, ...any)  {}
func (l logger) Noticef(string, ...any) {}
func (l logger) Warnf(format string, args ...any) {
	l.log.Debug("broker", "says", fmt.Sprintf(format, args...))
}

func (l logger) Errorf(format string, args ...any) {
	// The gate has already said who was turned away, and why, and those told to wait come again.
	text := fmt.Sprintf(format, args...)
	for _, expected := range []error{server.ErrAuthentication, errBusy, errHungUp} {
		if strings.Contains(text, expected.Error()) {
			return
		}
	}
	l.log.Warn("broker", "says", text)
}

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
