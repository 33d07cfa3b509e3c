package broker

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"time"

	"edged/fleet/ca"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
)

const (
	// probeName is in the certificate of a client that only tries the door. No device's ID can equal it, or start with it.
	// Under the controller's own certificate, Mosquitto would end the controller's session for it.
	probeName     = "probe"
	probeLifetime = 100 * 365 * 24 * time.Hour // its key never leaves this process
	probeTimeout  = 4 * time.Second
)

// NewProbe returns a function that connects as a device would, and fails if none of the brokers lets it in.
// A broker can keep the sessions that it has while it admits nobody, as when it has run out of descriptors.
func NewProbe(addresses []string, controller *tls.Config, authority ca.Authority) (func(context.Context) error, error) {
	der, key, err := issueClient(authority, probeName, probeLifetime)
	if err != nil {
		return nil, err
	}
	config := controller.Clone()
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	return func(ctx context.Context) (failures error) {
		for _, address := range addresses {
			soon, cancel := context.WithTimeout(ctx, probeTimeout)
			conn, err := mqttconn.Dial(soon, mqttconn.Options{Address: address, TLS: config, ClientID: probeName + rand.Text()[:8],
				Filter: protocol.Down(probeName, protocol.Any), Handle: func(string, []byte) {}})
			cancel()
			if err == nil {
				conn.Close()
				return nil
			}
			failures = errors.Join(failures, err)
		}
		return failures
	}, nil
}
