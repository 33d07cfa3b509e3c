// Package notify tells systemd how the daemon is. Outside systemd it does nothing.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"edged/internal/cli"
)

const statusEvery = time.Second

// Service is what systemd is told about.
type Service struct {
	Started <-chan struct{}
	Status  func() string
	// Working proves that the daemon makes progress. The watchdog is fed only when it does.
	Working func(context.Context) error
	Log     *slog.Logger
}

// Run reports until ctx ends, and then says that the daemon is stopping.
func (s Service) Run(ctx context.Context) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	watchdog, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		s.Log.Warn("cannot read systemd's watchdog interval", "cause", err)
	}
	var feed <-chan time.Time
	if watchdog > 0 {
		feed = time.After(watchdog / 3)
	}
	refresh, started, shown := time.Tick(statusEvery), s.Started, ""
	for {
		select {
		case <-ctx.Done():
			s.send(daemon.SdNotifyStopping)
			return
		case <-started:
			started, shown = nil, s.statusLine()
			s.send(daemon.SdNotifyReady + "\n" + shown)
		case <-refresh:
			if line := s.statusLine(); line != shown {
				shown = line
				s.send(line)
			}
			if started != nil { // loading has its own deadline
				s.send(fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", (30 * time.Second).Microseconds()))
			}
		case <-feed:
			if s.feed(ctx, watchdog/2) {
				feed = time.After(watchdog / 3)
			} else { // on a starved board, one stall that passes must not cost a restart
				feed = time.After(watchdog / 15)
			}
		}
	}
}

func (s Service) feed(ctx context.Context, patience time.Duration) (fed bool) {
	check, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.Working(check)
	if err == nil {
		s.send(daemon.SdNotifyWatchdog)
	} else if ctx.Err() == nil {
		s.Log.Error("not feeding the watchdog", "cause", err)
	}
	return err == nil
}

func (s Service) statusLine() string { return "STATUS=" + cli.Cell(s.Status()) }

func (s Service) send(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.Log.Warn("cannot notify systemd", "cause", err)
	}
}
