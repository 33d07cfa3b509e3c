package broker

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"edged/internal/protocol"
	"edged/internal/protocol/pki"
)

// observerName is in the certificate of a client that only listens. No device's ID can equal it.
const observerName = "observer"

// deviceKinds are the messages that a device may publish.
var deviceKinds = []string{protocol.KindStatus, protocol.KindSamples, protocol.KindGoodbye, protocol.KindFetch}

// gate decides who may connect, and which topics they may use.
type gate struct {
	issuer   nkeys.KeyPair
	isMember func(deviceID string) bool
	log      *slog.Logger
	streams  *memoryStreams
}

func (g gate) answer(message *nats.Msg) {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
	if err != nil {
		g.log.Error("cannot read the broker's request to admit a client", "error", err)
		return
	}
	err = g.streams.ensure(request.Server)
	if err != nil {
		g.log.Warn("the broker keeps its sessions on disk, so it will need a restart if that fills: stop it and delete its data folder once", "error", err)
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
	certificate, err := certificateOf(request.TLS)
	if err != nil {
		return "", err
	}
	name, clientID := certificate.Subject.CommonName, request.ClientInformation.MQTT
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience = name, server.DEFAULT_GLOBAL_ACCOUNT
	user.AllowedConnectionTypes.Add(jwt.ConnectionTypeMqtt)
	switch {
	case name == pki.ControllerID: // under any client ID, for Displace
		user.Pub.Allow.Add(subject(protocol.Down(protocol.Any, protocol.Any)))
		user.Sub.Allow.Add(subject(protocol.Up(protocol.Any, protocol.Any)))
	case name == observerName && time.Now().After(certificate.NotAfter):
		return "", errors.New("the observer's certificate has expired")
	case name == observerName && clientID != pki.ControllerID && !g.isMember(clientID):
		user.Pub.Deny.Add(">")
		user.Sub.Allow.Add("edged.up", "edged.up.>")
		user.Expires = certificate.NotAfter.Unix() // the broker ends the session then
	case name == probeName && strings.HasPrefix(clientID, probeName):
		user.Pub.Deny.Add(">")
		user.Sub.Allow.Add(subject(protocol.Down(probeName, protocol.Any)))
	case clientID != name:
		return "", fmt.Errorf("%s may not use the client ID %.40q", name, clientID)
	case g.isMember(name):
		for _, kind := range deviceKinds {
			user.Pub.Allow.Add(subject(protocol.Up(name, kind)))
		}
		user.Sub.Allow.Add(subject(protocol.Down(name, protocol.Any)))
	default:
		return "", fmt.Errorf("%s is not enrolled", name)
	}
	// This refuses subscriptions above QoS 0, each of which would cost a JetStream consumer.
	user.Sub.Deny.Add("$MQTT.>")
	return user.Encode(g.issuer)
}

func certificateOf(state *jwt.ClientTLS) (*x509.Certificate, error) {
	if state == nil || len(state.VerifiedChains) == 0 || len(state.VerifiedChains[0]) == 0 {
		return nil, errors.New("it has no certificate of this fleet")
	}
	block, _ := pem.Decode([]byte(state.VerifiedChains[0][0]))
	if block == nil {
		return nil, errors.New("its certificate cannot be read")
	}
	return x509.ParseCertificate(block.Bytes)
}

// subject is how nats-server spells a topic, for those without dots.
var subject = strings.NewReplacer("/", ".", protocol.Any, "*").Replace
