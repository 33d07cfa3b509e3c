package agent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/update"
	"edged/internal/protocol"
	"edged/telemetry/meter"
)

// Release is a verified release in a device's store.
type Release = update.Release

// Host is what a device's fleet installs releases on, and hears from.
type Host interface {
	update.Host
	// Remove stops serving a model.
	Remove(model string)
	// Apply takes the fleet's settings, at the start and on each change.
	Apply(settings protocol.Settings)
	// Meter counts the host's requests and events.
	Meter() *meter.Meter
	// Changed asks for a report now.
	Changed() <-chan struct{}
}

// ServeHost runs an enrolled device's link, spool and updater as Serve does, until ctx ends.
// The host takes the place of the socket, the workers and the sensors, and is reported on at each interval.
func ServeHost(ctx context.Context, stateDir string, interval time.Duration, host Host, log *slog.Logger) error {
	updater, err := update.New(update.Config{StateDir: stateDir, Host: host, Log: log, Remove: host.Remove})
	if err != nil {
		return err
	}
	updater.Restore(ctx)
	l, err := link.New(link.Config{
		StateDir: stateDir,
		Host:     host,
		Updater:  updater,
		Interval: func() time.Duration { return interval },
		Meter:    host.Meter(),
		Apply:    host.Apply,
		Changed:  host.Changed(),
		Log:      log,
	})
	if err != nil {
		return err
	}
	var updating sync.WaitGroup
	defer updating.Wait()
	updating.Go(func() { updater.Run(ctx) })
	return l.Run(ctx)
}
