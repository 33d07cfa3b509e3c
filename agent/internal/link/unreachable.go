package link

import (
	"crypto/tls"
	"errors"
	"net"

	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/problem"
)

var errTurnedAway = errors.New("turned this device away")

// Unreachable describes a connection that failed, with the remedy that fits how it did.
func Unreachable(cause error) problem.Problem {
	p := problem.New(problem.Link, "", "%v", cause)
	switch {
	case errors.Is(cause, errTurnedAway):
		p.Remedy = "if it was removed from the fleet, enrol it again with a new token"
	case errors.Is(cause, mqttconn.ErrBusy):
		p.Remedy = "wait: the broker is busy, and edged keeps trying"
	case errors.As(cause, new(*net.DNSError)):
		p.Remedy = "check the device's DNS, and the name given to 'edgectl init --mqtt'"
	case errors.As(cause, new(*tls.CertificateVerificationError)), errors.As(cause, new(tls.RecordHeaderError)):
		p.Remedy = "something else answers there: look for a proxy, or enrol again if the controller has moved"
	}
	return p
}
