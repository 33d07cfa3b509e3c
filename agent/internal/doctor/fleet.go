package doctor

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"edged/agent/internal/health"
	"edged/agent/internal/link"
	"edged/internal/protocol/problem"
)

func (p Patient) certificates(ctx context.Context) []finding {
	if !link.Enrolled(p.StateDir) {
		return []finding{bad(problem.Unenrolled, "the device is not enrolled")}
	}
	_, err := link.DeviceID(p.StateDir)
	if errors.Is(err, fs.ErrPermission) {
		denied := bad(problem.Identity, "%s may not read the device's identity", userName())
		return []finding{withRemedy(denied, "run this with sudo, or give the state folder to the user that runs edged")}
	}
	if err != nil {
		return []finding{bad(problem.Identity, "%v", err)}
	}
	offline, cancel := context.WithCancel(ctx)
	cancel() // only the date is wanted here
	_, expiry, _ := link.Probe(offline, p.StateDir)
	return []finding{judgeExpiry(time.Now(), expiry)}
}

func judgeExpiry(now, expiry time.Time) finding {
	if late := health.OfCertificate(now, expiry); late != nil {
		return late[0]
	}
	return good("the device's key and certificate match, and last until %s", expiry.UTC().Format(time.DateOnly))
}

func (p Patient) broker(ctx context.Context) []finding {
	if _, err := link.DeviceID(p.StateDir); err != nil {
		return nil // the check of the certificates has said why
	}
	address, _, err := link.Probe(ctx, p.StateDir)
	if err != nil {
		return []finding{link.Unreachable(err)}
	}
	return []finding{good("%s answers with this fleet's certificate", address)}
}
