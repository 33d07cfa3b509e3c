package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"time"

	"edged/agent/internal/link"
)

const renewalOverdue = 7 * 24 * time.Hour

func (p Patient) certificates(ctx context.Context) []finding {
	if !link.Enrolled(p.StateDir) {
		return []finding{warning.because("run 'sudo edged enroll --token TOKEN' with a token from 'edgectl token'", "the device is not enrolled")}
	}
	if _, err := link.DeviceID(p.StateDir); errors.Is(err, fs.ErrPermission) {
		return []finding{failure.because("run this with sudo, or give the state folder to the user that runs edged", "%s may not read the device's identity", userName())}
	} else if err != nil {
		return []finding{failure.because("enrol again, with a new token", "%v", err)}
	}
	offline, cancel := context.WithCancel(ctx)
	cancel() // only the date is wanted here
	_, expiry, _ := link.Probe(offline, p.StateDir)
	return []finding{judgeExpiry(time.Now(), expiry)}
}

func judgeExpiry(now, expiry time.Time) finding {
	const remedy = "check the clock, and let the device reach its controller, which renews it"
	switch date := expiry.UTC().Format(time.DateOnly); {
	case expiry.IsZero():
		return good("the device's key and certificate match, and do not expire")
	case expiry.Before(now):
		return failure.because(remedy, "the device's certificate expired on %s", date)
	case expiry.Sub(now) < renewalOverdue:
		return warning.because(remedy, "the device's certificate expires on %s", date)
	default:
		return good("the device's key and certificate match, and last until %s", date)
	}
}

func (p Patient) broker(ctx context.Context) []finding {
	if _, err := link.DeviceID(p.StateDir); err != nil {
		return nil // the check of the certificates has said why
	}
	address, _, err := link.Probe(ctx, p.StateDir)
	switch {
	case err == nil:
		return []finding{good("%s answers with this fleet's certificate", address)}
	case errors.As(err, new(*net.DNSError)):
		return []finding{failure.because("check the device's DNS, and the name given to 'edgectl init --mqtt'", "%v", err)}
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(tls.RecordHeaderError)):
		return []finding{failure.because("something else answers there: look for a proxy, or enrol again if the controller has moved", "%v", err)}
	}
	return []finding{failure.because("check that 'edgectl serve' runs, and that the network and firewalls let this port out", "%v", err)}
}
