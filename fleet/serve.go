package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"edged/fleet/internal/broker"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/relay"
	"edged/fleet/internal/roster"
	"edged/fleet/internal/store"
	"edged/fleet/internal/web"
	"edged/internal/pki"
	"edged/ota"
)

const (
	renewEvery      = time.Minute
	headerTimeout   = 15 * time.Second
	requestTimeout  = 5 * time.Minute
	shutdownTimeout = 3 * time.Second
	maxHeaderBytes  = 16 << 10
)

// Serve runs the controller of the fleet in dir until ctx ends. log may be nil.
func Serve(ctx context.Context, dir string, log *slog.Logger) error {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	f, err := folder.Open(dir)
	if err != nil {
		return err
	}
	lock, err := f.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	// Binding first lets early clients queue instead of failing.
	listener, err := f.HTTP.Bind()
	if err != nil {
		return err
	}
	defer listener.Close()

	c := controller{Server: web.Server{Folder: f, Log: log}}
	starting := context.WithoutCancel(ctx) // a stop during the start is a clean stop too
	if c.DB, err = store.Open(starting, f.Path(folder.Database)); err != nil {
		return err
	}
	defer c.DB.Close()
	if err := c.load(starting); err != nil {
		return err
	}
	defer c.Roster.Flush()
	mqtt, err := c.startBroker()
	if err != nil {
		return err
	}
	defer mqtt.Stop()
	c.Evict = mqtt.Evict
	return c.run(ctx, listener)
}

type controller struct {
	web.Server
	certificate tls.Certificate
}

func (c *controller) load(ctx context.Context) (err error) {
	f := c.Folder
	if c.Authority.Certificate, err = pki.LoadCertificate(f.Path(folder.Certificate)); err != nil {
		return err
	}
	if c.Authority.Key, err = pki.LoadKey(f.Path(folder.AuthorityKey)); err != nil {
		return err
	}
	hosts := slices.Concat(f.Hosts(f.MQTT), f.Hosts(f.HTTP), []string{"localhost", "127.0.0.1"})
	slices.Sort(hosts)
	if c.certificate, err = c.Authority.IssueController(slices.Compact(hosts)); err != nil {
		return err
	}
	if c.Repository, err = ota.OpenRepository(f.Path(folder.Repository), f.Path(folder.Controller)); err != nil {
		return err
	}
	c.Roster, err = roster.Load(ctx, c.DB, c.Log)
	return err
}

func (c *controller) startBroker() (*broker.Broker, error) {
	// The broker binds its own port, but does not say why it cannot in terms of our settings.
	probe, err := c.Folder.MQTT.Bind()
	if err != nil {
		return nil, err
	}
	if err := probe.Close(); err != nil {
		return nil, err
	}
	return broker.Start(broker.Config{
		Host: c.Folder.MQTT.Host, Port: c.Folder.MQTT.Port, Dir: c.Folder.Path(folder.BrokerState),
		Certificate: c.certificate, Authority: c.Authority.Certificate, IsMember: c.Roster.IsMember, Log: c.Log,
	})
}

func (c *controller) run(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	subscribed := make(chan struct{})
	work.Go(func() {
		relay.Relay{
			Broker: c.Folder.MQTT.Local(), TLS: pki.ClientTLS(c.Authority.Certificate, c.certificate),
			Roster: c.Roster, Repository: c.Repository, Authority: c.Authority, Log: c.Log,
		}.Run(ctx, func() { close(subscribed) })
	})
	work.Go(func() { c.keepHouse(ctx) })
	select {
	case <-subscribed:
	case <-ctx.Done():
		return nil
	}

	server := &http.Server{
		Handler:           c.Handler(),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{c.certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: headerTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	work.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	})
	c.Log.Info("controller ready", "mqtt", c.Folder.MQTT, "https", c.Folder.HTTP, "devices_dial", c.Folder.Hosts(c.Folder.MQTT))
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *controller) keepHouse(ctx context.Context) {
	tick, renew := time.Tick(time.Second), time.Tick(renewEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			c.Roster.Tick()
		case <-renew:
			if err := c.Repository.Renew(); err != nil {
				c.Log.Error("cannot renew the repository's metadata; updates will stop when it expires", "error", err)
			}
		}
	}
}
