package broker

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"edged/fleet/ca"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/pki"
)

// clusterSecrets are shared by the controllers and a NATS cluster's configuration.
// They come from the authority's key, so every controller has them and no file is added.
type clusterSecrets struct {
	issuer   nkeys.KeyPair
	password string
}

func deriveSecrets(authority ca.Authority) (s clusterSecrets, err error) {
	key, err := x509.MarshalPKCS8PrivateKey(authority.Key)
	if err != nil {
		return s, err
	}
	derived, err := hkdf.Key(sha256.New, key, nil, "edged nats gatekeeper v1", 64)
	if err != nil {
		return s, err
	}
	s.password = hex.EncodeToString(derived[32:])
	s.issuer, err = newIssuer(derived[:32])
	return s, err
}

// Keep decides who may connect to a NATS cluster, until stop is called. Every
// controller does so, and each question goes to one of them.
func Keep(addresses []string, authority ca.Authority, isMember func(deviceID string) bool, log *slog.Logger) (stop func(), err error) {
	secrets, err := deriveSecrets(authority)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(strings.Join(addresses, ","), nats.Secure(pki.ClientTLS(authority.Certificate)), nats.UserInfo(gatekeeperUser, secrets.password),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(time.Second), nats.IgnoreAuthErrorAbort(), nats.PingInterval(5*time.Second),
		nats.Timeout(handshakeSeconds*time.Second), nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn("cannot reach a NATS node; while none answers, no device can connect", "error", err)
		}))
	if err != nil {
		return nil, err
	}
	if err := (gate{issuer: secrets.issuer, isMember: isMember, log: log}).listen(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn.Close, nil
}

func (g gate) listen(conn *nats.Conn) error {
	g.streams = &memoryStreams{conn: conn}
	for range gatekeepers {
		if _, err := conn.QueueSubscribe(server.AuthCalloutSubject, gatekeeperUser, g.answer); err != nil {
			return err
		}
	}
	return nil
}

// Displace disconnects a device from a NATS cluster, by connecting once under its client ID.
func Displace(ctx context.Context, addresses []string, controller *tls.Config, deviceID string) (failures error) {
	for _, address := range addresses {
		conn, err := mqttconn.Dial(ctx, mqttconn.Options{Address: address, TLS: controller, ClientID: deviceID,
			Filter: protocol.Up(deviceID, protocol.KindGoodbye), Handle: func(string, []byte) {}})
		if err == nil {
			conn.Close()
			return nil
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
