// Package link is a device's one connection to its fleet: releases come down, reports go up.
package link

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"edged/agent/internal/health"
	"edged/agent/internal/update"
	"edged/client"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/mqttconn"
	"edged/internal/protocol/problem"
	"edged/ota"
	"edged/telemetry/meter"
)

const (
	defaultInterval = 10 * time.Second
	// A session that lasted this long resets the delay between reconnects.
	steadySession = 10 * time.Second
)

var (
	reconnectDelay = backoff.Delay{First: 500 * time.Millisecond, Longest: 15 * time.Second}
	// A busy broker has a whole fleet at its door, and each further knock slows it.
	busyDelay = backoff.Delay{First: 30 * time.Second, Longest: 30 * time.Second}
)

// What a link installs, and on what.
type (
	Release = update.Release
	Host    = update.Host
)

// Config sets up a Link.
type Config struct {
	StateDir string
	Host     Host
	// Updater is run by the caller. Without one, the link runs its own, which holds no trials.
	Updater  *update.Updater
	Interval func() time.Duration    // between reports, unless the fleet sets it
	Meter    *meter.Meter            // counts the host's requests and events
	Apply    func(protocol.Settings) // takes the fleet's settings, at the start and on each change
	Changed  <-chan struct{}         // asks for a report now
	Requests map[string]Handler      // by the kind that each carries out
	// Problems is the device's list, which the link adds to and reports. Without
	// one it reports none, and the controller judges the device by its figures.
	Problems *health.List
	Log      *slog.Logger
}

// Status is the link's state, for people.
type Status = client.Fleet

// Link keeps an enrolled device in touch with its controller.
type Link struct {
	config   Config
	who      identity
	store    *ota.Store
	updater  *update.Updater
	problems *health.List
	changed  signal // asks for a report
	reporting

	lastRescue time.Time

	mu     sync.Mutex
	status Status // without Problem and Updates
}

// New reads the device's identity.
func New(config Config) (*Link, error) {
	if config.Meter == nil {
		config.Meter = new(meter.Meter)
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	who, err := loadIdentity(config.StateDir)
	if err != nil {
		return nil, err
	}
	updater := config.Updater
	if updater == nil {
		if updater, err = update.New(update.Config{StateDir: config.StateDir, Host: config.Host, Log: config.Log}); err != nil {
			return nil, err
		}
	}
	l := &Link{config: config, who: who, store: updater.Store(), updater: updater, changed: newSignal(), status: Status{Name: who.Name, Broker: who.Brokers[0]}}
	l.problems = cmp.Or(config.Problems, health.NewList(config.Log))
	updater.OnChange(l.changed.raise)
	l.openReporting()
	return l, nil
}

// Run works until ctx ends.
func (l *Link) Run(ctx context.Context) error {
	var work sync.WaitGroup
	defer work.Wait()
	if l.config.Updater == nil {
		work.Go(func() { l.updater.Run(ctx) })
	}
	work.Go(func() { l.measure(ctx) })

	delay := reconnectDelay
	for {
		start := time.Now()
		err := l.runSession(ctx)
		l.note(func(s *Status) { s.Connected = false })
		if ctx.Err() != nil {
			return nil
		}
		l.problems.Raise(Unreachable(err))
		if time.Since(start) > steadySession {
			delay.Reset()
		} else {
			l.rescueCertificate(ctx, err)
		}
		pause := &delay
		if errors.Is(err, mqttconn.ErrBusy) {
			pause = new(busyDelay)
		}
		if !pause.Sleep(ctx) {
			return nil
		}
	}
}

// Status may be called at any time.
func (l *Link) Status() Status {
	l.mu.Lock()
	status := l.status
	l.mu.Unlock()
	status.Problem = cmp.Or(l.problems.Text(problem.Link, ""), l.problems.Text(problem.Assignment, ""))
	status.Updates = l.updater.Updates()
	return status
}

func (l *Link) note(change func(*Status)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.status)
}

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
