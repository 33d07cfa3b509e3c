package broker

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"edged/internal/pki"
	"edged/internal/wire"
)

// gate decides who may connect, and which topics they may use.
type gate struct {
	issuer   nkeys.KeyPair
	isMember func(deviceID string) bool
	log      *slog.Logger
}

func (g gate) answer(message *nats.Msg) {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
	if err != nil {
		g.log.Error("cannot read the broker's request to admit a client", "error", err)
		return
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if response.Jwt, err = g.admit(request); err != nil {
		response.Error = err.Error()
		g.log.Warn("turned a client away", "from", request.ClientInformation.Host, "why", err)
	}
	signed, err := response.Encode(g.issuer)
	if err == nil {
		err = message.Respond([]byte(signed))
	}
	if err != nil {
		g.log.Error("cannot answer the broker's request to admit a client", "error", err)
	}
}

func (g gate) admit(request *jwt.AuthorizationRequestClaims) (string, error) {
	name, err := certifiedName(request.TLS)
	if err != nil {
		return "", err
	}
	if clientID := request.ClientInformation.MQTT; clientID != name {
		return "", fmt.Errorf("%s may not use the client ID %.40q", name, clientID)
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience = name, server.DEFAULT_GLOBAL_ACCOUNT
	switch {
	case name == pki.ControllerID:
		user.Pub.Allow.Add(subject(wire.Down(wire.Any, wire.Any)))
		user.Sub.Allow.Add(subject(wire.Up(wire.Any, wire.Any)))
	case g.isMember(name):
		for _, kind := range []string{wire.KindStatus, wire.KindGoodbye, wire.KindFetch} {
			user.Pub.Allow.Add(subject(wire.Up(name, kind)))
		}
		user.Sub.Allow.Add(subject(wire.Down(name, wire.Any)))
	default:
		return "", fmt.Errorf("%s is not enrolled", name)
	}
	// This refuses subscriptions above QoS 0, each of which would cost a JetStream consumer.
	user.Sub.Deny.Add("$MQTT.>")
	return user.Encode(g.issuer)
}

func certifiedName(state *jwt.ClientTLS) (string, error) {
	if state == nil || len(state.VerifiedChains) == 0 || len(state.VerifiedChains[0]) == 0 {
		return "", errors.New("it has no certificate of this fleet")
	}
	block, _ := pem.Decode([]byte(state.VerifiedChains[0][0]))
	if block == nil {
		return "", errors.New("its certificate cannot be read")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", err
	}
	return certificate.Subject.CommonName, nil
}

// subject is how nats-server spells a topic, for those without dots.
var subject = strings.NewReplacer("/", ".", wire.Any, "*").Replace
