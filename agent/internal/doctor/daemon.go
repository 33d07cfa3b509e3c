package doctor

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"edged/client"
	"edged/internal/protocol/problem"
)

const daemonPatience = 10 * time.Second

// daemon returns what it finds of the running daemon, and that daemon's own list of problems.
func (p Patient) daemon(ctx context.Context) (found []finding, listed []problem.Problem) {
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	daemon := client.New(p.Socket)
	defer daemon.Close()
	status, err := daemon.Status(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ECONNREFUSED):
		return []finding{bad(problem.Stopped, "nothing listens on %s", p.Socket)}, nil
	case errors.Is(err, fs.ErrPermission):
		denied := bad(problem.Socket, "this user may not open %s", p.Socket)
		return []finding{withRemedy(denied, "run 'sudo adduser "+userName()+" edged-apps', and log in again")}, nil
	case err != nil:
		return []finding{bad(problem.Socket, "%s does not answer: %v", p.Socket, err)}, nil
	}
	found = append(found, good("version %s answers on %s", status.Version, p.Socket))
	for _, m := range status.Models {
		found = append(found, good("it serves %s %s (%s on %s)", m.Name, m.Version, m.Variant, m.Backend))
	}
	return found, status.Health
}
