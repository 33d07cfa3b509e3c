// Package coordinator runs the rollouts. It gives package rollout a snapshot of the fleet, stores each decision that
// comes back, and only then lets devices and operators hear of it. Reports and readers never wait for the database.
package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// Database is a *store.DB, or what stands in for one in a simulation.
type Database interface {
	devices.Database
	Load(ctx context.Context) (store.Records, error)
}

// History reads the samples of a device that end within a stretch of time.
type History func(ctx context.Context, device string, from, to time.Time) ([]protocol.Sample, error)

// Counter numbers orders and assignments. Its numbers rise whatever the clock does.
// It must be safe for concurrent use.
type Counter interface {
	Next() int64
	// Witness makes the next number higher than one that a device holds.
	Witness(number int64)
}

// Parts are what Load makes. Each is safe for concurrent use, and a caller takes only those that it needs.
type Parts struct {
	Devices      *devices.Registry
	Coordinator  *Coordinator
	Dispatcher   *Dispatcher
	Entitlements *Entitlements
	Fleet        *View
}

// Coordinator makes one decision at a time, and carries it out.
type Coordinator struct {
	devices    *devices.Registry
	dispatcher *Dispatcher
	view       *View
	history    History
	counter    Counter
	log        *slog.Logger

	// deciding is held from a decision's snapshot until it is published. It guards the journal.
	deciding sync.Mutex
	journal  journal
}

// Load reads the fleet. Every device is offline until it reports.
func Load(ctx context.Context, db Database, history History, counter Counter, log *slog.Logger) (Parts, error) {
	stored, err := db.Load(ctx)
	if err != nil {
		return Parts{}, err
	}
	state, err := rollout.Load(stored, time.Now())
	if err != nil {
		return Parts{}, err
	}
	counter.Witness(state.LastOrder())
	for _, d := range stored.Devices {
		counter.Witness(max(d.Status.Sequence, d.Status.LastOrder))
	}
	registry := devices.NewRegistry(db, stored.Devices, log)
	dispatcher := newDispatcher(registry, state, stored.Admissions, counter)
	view := &View{dispatcher}
	return Parts{
		Devices:      registry,
		Coordinator:  &Coordinator{devices: registry, dispatcher: dispatcher, view: view, history: history, counter: counter, log: log, journal: journal{db: db}},
		Dispatcher:   dispatcher,
		Entitlements: newEntitlements(db, dispatcher, stored.Grants),
		Fleet:        view,
	}, nil
}

// begin returns what the next decision is made from. The caller holds deciding.
func (c *Coordinator) begin() snapshot {
	c.recordFailures()
	return c.dispatcher.snapshot()
}

// commit stores a decision, and then publishes it. If the database refuses it, only its stops take effect,
// and the next write that succeeds stores those. The caller holds deciding.
func (c *Coordinator) commit(decision rollout.Decision) error {
	decision = decision.Numbered(c.counter.Next)
	err := c.journal.write(decision, c.dispatcher.takeAdmissions())
	if err != nil {
		c.log.Error("cannot write to the database; trying again", "error", err)
		decision = decision.OnlyStops()
		c.journal.remember(decision.Events)
	}
	c.dispatcher.publish(decision.Next, decision.Reassign)
	for _, e := range decision.Events {
		c.log.Info("rollout "+e.Action, "id", e.Rollout, "change", e.Title, "detail", e.Detail)
	}
	return err
}

func (c *Coordinator) recordFailures() {
	state, failures := c.dispatcher.pendingFailures()
	if len(failures) == 0 {
		return
	}
	for _, f := range failures {
		c.log.Warn("release failed", "device", f.Name, "model", f.Update.Model, "version", f.Update.Version, "reason", f.Update.Reason)
	}
	_ = c.commit(rollout.Fail(state, failures)) // a failure is a stop, so it holds either way
	c.dispatcher.clearFailures(failures)
}

// Start begins a rollout, as rollout.Start says.
func (c *Coordinator) Start(request api.RolloutRequest) (api.Rollout, error) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	s := c.begin()
	decision, id, err := rollout.Start(s.state, s.fleet, request, c.counter.Next(), s.time)
	if err != nil {
		return api.Rollout{}, err
	}
	if err := c.commit(decision); err != nil {
		return api.Rollout{}, err
	}
	started, err := c.view.Rollout(id)
	c.log.Info("rollout started", "id", id, "change", started.Title())
	return started, err
}

// Accept overrules a gate's halt, as rollout.Accept says, and returns the rollout that takes the change on.
func (c *Coordinator) Accept(halted int64) (api.Rollout, error) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	s := c.begin()
	decision, id, err := rollout.Accept(s.state, s.fleet, halted, c.counter.Next(), s.time)
	if err != nil {
		return api.Rollout{}, err
	}
	if err := c.commit(decision); err != nil {
		return api.Rollout{}, err
	}
	c.log.Info("rollout accepted", "id", halted, "as", id)
	return c.view.Rollout(id)
}

// Steer pauses, resumes, aborts or rolls back a rollout for the named operator.
func (c *Coordinator) Steer(id int64, how, operator string) (api.Rollout, error) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	s := c.begin()
	decision, err := rollout.Steer(s.state, s.fleet, id, how, operator, s.time)
	if err != nil {
		return api.Rollout{}, err
	}
	err = c.commit(decision)
	if err != nil && how != rollout.Resume {
		return api.Rollout{}, fmt.Errorf("it is done, but a restart would undo it until the database takes it: %w", err)
	}
	if err != nil {
		return api.Rollout{}, err
	}
	return c.view.Rollout(id)
}

// Label changes labels, and with them which rollouts reach the devices. It returns how many devices it picked.
func (c *Coordinator) Label(ctx context.Context, request api.Labels) (int, error) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	state := c.begin().state
	// What the old labels entitled the devices to must be stored before they go.
	if err := c.journal.write(rollout.Decision{Next: state}, c.dispatcher.takeAdmissions()); err != nil {
		return 0, err
	}
	picked, err := c.devices.Label(ctx, request)
	if err != nil {
		return 0, err
	}
	c.dispatcher.publish(state, true)
	return picked, nil
}

// Remove takes the device with this name out of the fleet and its rollouts. Unless keepTokens is set, it closes the enrolment tokens that the device has used.
func (c *Coordinator) Remove(ctx context.Context, name string, keepTokens bool) (api.Removal, error) {
	c.deciding.Lock()
	defer c.deciding.Unlock()
	removal, err := c.devices.Remove(ctx, name, keepTokens)
	if err != nil {
		return api.Removal{}, err
	}
	c.dispatcher.forget(removal.ID)
	return removal, nil
}
