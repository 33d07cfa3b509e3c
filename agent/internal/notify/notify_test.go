package notify

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

func TestTheWatchdogIsFedSoonAfterAStallAndNotInOne(t *testing.T) {
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(t.TempDir(), "s")})
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", systemd.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "30000000")
	var passed []time.Duration
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		Service{Status: func() string { return "" }, Log: slog.New(slog.DiscardHandler), Working: func(context.Context) error {
			if now := time.Since(began); now > 12*time.Second && now < 35*time.Second {
				return errors.New("stalled")
			}
			passed = append(passed, time.Since(began))
			return nil
		}}.Run(ctx)
	})
	if want := []time.Duration{10 * time.Second, 36 * time.Second}; !slices.Equal(passed, want) {
		t.Errorf("checks passed at %v, want %v", passed, want)
	}
	feeds := 0
	for message, buffer := "", make([]byte, 100); message != daemon.SdNotifyStopping; {
		n, err := systemd.Read(buffer)
		if err != nil {
			t.Fatal(err)
		}
		if message = string(buffer[:n]); message == daemon.SdNotifyWatchdog {
			feeds++
		}
	}
	if feeds != len(passed) {
		t.Errorf("%d checks passed, and the watchdog was fed %d times", len(passed), feeds)
	}
}
