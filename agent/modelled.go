package agent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/update"
	"edged/internal/modelled"
	"edged/internal/protocol"
	"edged/release/manifest"
)

// ServeModelled is for fleet-sim. It runs an enrolled device's link, spool and updater as Serve does,
// but with no socket, worker or sensors: device makes up their figures.
func ServeModelled(ctx context.Context, stateDir string, interval time.Duration, device *modelled.Device, log *slog.Logger) error {
	host := modelledHost{device, make(chan struct{}, 1)}
	updater, err := update.New(update.Config{StateDir: stateDir, Host: host, Log: log, Remove: func(model string) { device.Serve(model, "", "", nil) }})
	if err != nil {
		return err
	}
	updater.Restore(ctx)
	l, err := link.New(link.Config{StateDir: stateDir, Host: host, Updater: updater, Meter: &device.Meter, Apply: device.Apply, Changed: host.changed, Log: log,
		Interval: func() time.Duration { return interval }})
	if err != nil {
		return err
	}
	var updating sync.WaitGroup
	defer updating.Wait()
	updating.Go(func() { updater.Run(ctx) })
	return l.Run(ctx)
}

type modelledHost struct {
	device  *modelled.Device
	changed chan struct{}
}

func (h modelledHost) Report() protocol.Report { return h.device.Report() }

func (h modelledHost) Activate(_ context.Context, r update.Release, commit func() error) error {
	m, err := manifest.Load(r.Dir)
	if err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	var variants []string
	for _, v := range m.Variants {
		variants = append(variants, v.Name)
	}
	h.device.Serve(r.Name, r.Version, r.Digest, variants)
	select {
	case h.changed <- struct{}{}:
	default:
	}
	return nil
}
