package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	"edged/fleet/internal/archive"
	"edged/fleet/internal/broker"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/devices"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/relay"
	"edged/fleet/internal/replica"
	"edged/fleet/internal/requests"
	"edged/fleet/internal/web"
	"edged/internal/protocol/pki"
	"edged/ota/repository"
)

const (
	renewEvery = time.Minute
	warnEvery  = 24 * time.Hour
	// A controller that stands by tries for the lead this often.
	electionEvery = 500 * time.Millisecond
	// The API opens after this long even if an external broker does not answer.
	brokerPatience = 3 * time.Second
	lookupTimeout  = 5 * time.Second
)

// takeTurns leads whenever no other controller does, and otherwise keeps its copy of the repository current.
func (c *controller) takeTurns(ctx context.Context) error {
	f := c.Folder
	files, address := replica.New(c.DB, f.Path(folder.Repository)), cmp.Or(f.Address, f.OwnAddress())
	var said string
	for ticks := time.Tick(electionEvery); ; {
		leading, resign, err := c.DB.Lead(ctx, address)
		if err == nil {
			err = files.Pull(ctx)
		}
		if leading != nil {
			if err == nil {
				err = cmp.Or(c.lead(leading, files.Push), context.Cause(leading))
			}
			resign()
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && err.Error() != said:
			said = err.Error()
			c.Log.Error("cannot lead the fleet; trying again", "error", err)
		case err == nil && said != "standing by":
			said = "standing by"
			c.Log.Info("standing by, since another controller leads", "https", f.HTTP)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

// lead runs the fleet until ctx ends. share passes changes of the repository on to any other controllers.
func (c *controller) lead(ctx context.Context, share func(context.Context) error) (err error) {
	s, f, starting := c.Server, c.Folder, context.WithoutCancel(ctx)
	if s.Repository, err = repository.Open(f.Path(folder.Repository), f.Path(folder.Controller)); err != nil {
		return err
	}
	s.Share = share
	if err := share(starting); err != nil {
		return err
	}
	s.Archive = archive.New(s.DB, f.Retention, s.Log)
	s.Parts, err = coordinator.Load(starting, s.DB, s.Archive.Read, s.Repository, s.Log)
	if err != nil {
		return err
	}
	s.Requests = requests.New(f.Path(folder.Attachments), s.Devices.Find, s.Repository.SignRequest, s.Log)
	link := relay.Relay{TLS: pki.ClientTLS(s.Authority.Certificate, c.certificate), Brokers: f.Addresses(f.MQTT),
		Devices: s.Devices, Dispatcher: s.Dispatcher, Entitlements: s.Entitlements, Requests: s.Requests,
		Archive: s.Archive, Repository: s.Repository, Authority: s.Authority, Log: s.Log}
	var impatient <-chan time.Time
	if len(f.Brokers) == 0 {
		embedded, err := c.startBroker(s.Devices)
		if err != nil {
			return err
		}
		defer embedded.Stop()
		link.Brokers, s.Evict = []string{f.MQTT.Local()}, embedded.Evict
		link.TLS.NextProtos = []string{embedded.Pass}
	} else {
		impatient = time.After(brokerPatience)
		s.Evict = func(id string) error {
			if f.Brokers[0].NATS.Port == 0 {
				return nil // Mosquitto knows only certificates
			}
			return broker.Displace(ctx, link.Brokers, link.TLS, id)
		}
	}

	link.Probe, err = broker.NewProbe(link.Brokers, link.TLS, s.Authority)
	if err != nil {
		return err
	}

	var work sync.WaitGroup
	defer work.Wait()
	subscribed := make(chan struct{})
	work.Go(func() { link.Run(ctx, func() { close(subscribed) }) })
	work.Go(func() { s.Coordinator.Run(ctx) })
	work.Go(func() { s.Requests.Run(ctx) })
	work.Go(func() { keepRepository(ctx, &s) })
	for _, hook := range f.Webhooks {
		_, _ = s.DB.Undelivered(starting, hook.URL, 0) // gives a new one its place in the log before the API opens; Run tries again
		work.Go(func() { hook.Run(ctx, s.DB, s.Log) })
	}
	select {
	case <-subscribed:
	case <-impatient:
	case <-ctx.Done():
		return nil
	}
	defer c.front.Lead(s.Handler())()
	s.Log.Info("controller ready", "https", f.HTTP, "devices_dial", f.Addresses(f.MQTT))
	<-ctx.Done()
	return nil
}

func (c *controller) startBroker(members *devices.Registry) (*broker.Broker, error) {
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
		Certificate: c.certificate, Authority: c.Authority.Certificate, IsMember: members.IsMember, Log: c.Log,
	})
}

// admitToCluster answers a NATS cluster's questions about who may connect, if the fleet has one.
func (c *controller) admitToCluster(ctx context.Context) (stop func(), err error) {
	var nodes []string
	for _, b := range c.Folder.Brokers {
		if b.NATS.Port != 0 {
			nodes = append(nodes, b.NATS.String())
		}
	}
	if len(nodes) == 0 {
		return func() {}, nil
	}
	err = broker.CheckNodes(c.Folder.Brokers)
	if err != nil { // such a cluster may be running already, and works while both nodes do
		c.Log.Error(err.Error())
	}
	return broker.Keep(nodes, c.Authority, func(id string) bool {
		soon, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		enrolled, err := c.DB.IsDevice(soon, id)
		if err != nil {
			c.Log.Error("cannot look a device up, so it is turned away for now", "id", id, "error", err)
		}
		return enrolled
	}, c.Log)
}

func keepRepository(ctx context.Context, s *web.Server) {
	var warned time.Time
	for ticks := time.Tick(renewEvery); ; {
		if time.Since(warned) > warnEvery {
			warned = time.Now()
			for _, warning := range s.Repository.Warnings() {
				s.Log.Warn(warning)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := cmp.Or(s.Repository.Renew(), s.Share(ctx)); err != nil && ctx.Err() == nil {
			s.Log.Error("cannot renew the repository's metadata; updates will stop when it expires", "error", err)
		}
	}
}
