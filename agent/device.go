package agent

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"edged/agent/internal/api"
	"edged/agent/internal/config"
	"edged/agent/internal/devdir"
	"edged/agent/internal/drift"
	"edged/agent/internal/events"
	"edged/agent/internal/health"
	"edged/agent/internal/link"
	"edged/agent/internal/notify"
	"edged/agent/internal/selfupdate"
	"edged/agent/internal/serving"
	"edged/internal/cli"
	"edged/telemetry/meter"
)

const drainTimeout = 10 * time.Second

// device wires together parts that each own their state.
type device struct {
	Options
	settings   config.Config // at start-up
	configFile configFile
	problems   *health.List
	surveyor   surveyor
	builds     *selfupdate.Keeper // nil if it cannot update itself
	reloaded   atomic.Pointer[config.Config]
	models     *serving.Registry
	heat       *heat
	events     events.Bus
	meter      meter.Meter
	drift      drift.Watch
	changed    chan struct{}             // asks the link for a report
	link       atomic.Pointer[link.Link] // nil until enrolled
	updates    atomic.Pointer[updating]  // likewise
}

func newDevice(options Options, settings config.Config) *device {
	d := &device{Options: options, settings: settings, changed: make(chan struct{}, 1)}
	d.models = serving.NewRegistry(options.starter(), options.Backend, options.Log, d.askForReport)
	d.models.OnTrial = d.onTrial
	d.models.Summaries = d.noteSummary
	d.problems = d.models.Problems
	d.heat = newHeat(d)
	return d
}

func (d *device) onTrial(model string) bool {
	u := d.updates.Load()
	return u != nil && u.OnTrial(model)
}

func (d *device) run(ctx context.Context) (err error) {
	listener, err := api.Listen(d.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	provide := d.followFolder
	if d.ModelsDir == "" {
		lock, lockErr := lockStateDir(d.StateDir)
		if lockErr != nil {
			return lockErr
		}
		defer lock.Close()
		d.book.Open(d.StateDir, d.OwnsProcess)
		defer func() { d.closeLog(err) }()
		provide = d.followFleet
	}
	defer d.models.Close()
	d.Socket = listener.Addr().String() // systemd's, if it passed one
	d.Log.Info("listening", "socket", d.Socket, "version", cli.Version)
	server := d.newServer()
	tcp := &port{server: server, flag: d.Listen, stateDir: d.StateDir, log: d.Log}
	defer tcp.close()
	if err := tcp.configure(d.settings.API); err != nil {
		if !link.Enrolled(d.StateDir) { // someone is there to mend it
			return err
		}
		d.refusePort(err, false)
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return d.answer(ctx, server, listener) })
	parts.Go(func() error {
		d.followConfig(ctx, tcp)
		return nil
	})
	parts.Go(func() error { return provide(ctx) })
	parts.Go(func() error {
		d.heat.govern(ctx)
		return nil
	})
	parts.Go(func() error {
		d.spareBattery(ctx)
		return nil
	})
	parts.Go(func() error {
		d.watchHealth(ctx)
		return nil
	})
	parts.Go(func() error {
		notify.Service{Started: d.models.Started(), Status: d.summary, Working: d.working, Log: d.Log}.Run(ctx)
		return nil
	})
	return parts.Wait()
}

func (d *device) newServer() *api.Server {
	server := api.NewServer(api.Config{Models: d.models, Wrap: d.heat.fallback.Wrap, Events: &d.events, Metrics: d.addMetrics, Import: d.importBundle, Status: func() any { return d.status() }})
	server.ErrorLog = log.New(libraryLog{d.Log}, "", 0)
	return server
}

func (d *device) answer(ctx context.Context, server *api.Server, listener net.Listener) error {
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve %s: %w", d.Socket, err)
	case <-ctx.Done():
	}
	d.Log.Info("stopping")
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Drain(drain, listener); errors.Is(err, context.DeadlineExceeded) {
		d.Log.Warn("dropping the requests still in progress", "after", drainTimeout)
	}
	return nil
}

// followFolder stops the daemon if the device is enrolled meanwhile.
func (d *device) followFolder(ctx context.Context) error {
	folder := devdir.Open(ctx, d.ModelsDir, d.models, d.Log)
	d.models.MarkStarted()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		if d.awaitEnrolment(ctx) {
			return errUnsigned(d.StateDir)
		}
		return nil
	})
	folder.Follow(ctx)
	return parts.Wait()
}

// working asks the socket for the status as an app would, and checks that the governor still runs.
func (d *device) working(ctx context.Context) error {
	if err := d.heat.working(); err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://edged/v1/status", nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the socket does not answer: %w", err)
	}
	return response.Body.Close()
}
