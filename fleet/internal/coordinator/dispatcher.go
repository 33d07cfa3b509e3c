package coordinator

import (
	"maps"
	"slices"
	"sync"
	"time"

	"edged/fleet/internal/devices"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/ota"
)

const (
	resendAfter        = 3 * time.Second
	maxResendDoublings = 3
)

// nothingSent is the delivery of a device that has not reported since the controller started.
var nothingSent = &rollout.Delivery{}

// Dispatcher keeps each online device's assignment in line with the published rollouts, and repeats it until the
// device has accepted it. It decides nothing, and never uses the database.
type Dispatcher struct {
	devices *devices.Registry
	counter Counter
	due     chan struct{}

	// mu guards the fields below. It is taken before the registry's lock, so that a report and its answer are seen together.
	mu         sync.Mutex
	state      rollout.State
	deliveries map[string]*delivery // by device ID, as are the other maps
	outbox     map[string]*delivery
	// admitted holds the rollouts that each device has ever been assigned. It outlasts a removal,
	// so that a device that enrols again can still repair what it holds.
	admitted map[string]store.RolloutSet

	// These wait for the coordinator to store them.
	newAdmissions []store.Admission
	newFailures   map[failureKey]rollout.Failure
}

type delivery struct {
	sent    *rollout.Delivery
	sentAt  time.Time
	resends int
}

type failureKey struct {
	device  string
	rollout int64
}

func keyOf(f rollout.Failure) failureKey { return failureKey{f.Device, f.Update.Rollout} }

func newDispatcher(registry *devices.Registry, state rollout.State, admissions []store.Admission, counter Counter) *Dispatcher {
	p := &Dispatcher{devices: registry, counter: counter, due: make(chan struct{}, 1), state: state,
		deliveries: map[string]*delivery{}, outbox: map[string]*delivery{}, admitted: map[string]store.RolloutSet{}, newFailures: map[failureKey]rollout.Failure{}}
	for _, a := range admissions {
		p.admitted[a.Device] = a.Rollouts
	}
	return p
}

// Heard takes a device's report, and queues its assignment unless it has that.
func (p *Dispatcher) Heard(id string, status protocol.Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	heard := p.devices.Heard(id, status)
	if heard == nil {
		return
	}
	p.counter.Witness(max(status.Sequence, status.LastOrder))
	d := p.reassign(heard)
	if d.Sent.Sequence == 0 || status.Sequence > d.Sent.Sequence {
		d = p.renumber(d)
	}
	if !d.Acknowledged() {
		p.send(id)
	}
	for _, f := range p.state.NewFailures(d) {
		p.newFailures[keyOf(f)] = f
	}
}

// Due is ready when Outbox may have something to send.
func (p *Dispatcher) Due() <-chan struct{} { return p.due }

// Outbox takes the assignments that wait to be sent.
func (p *Dispatcher) Outbox() []ota.Assignment {
	p.mu.Lock()
	defer p.mu.Unlock()
	var assignments []ota.Assignment
	for id, queued := range p.outbox {
		sent := queued.sent
		assignments = append(assignments, ota.Assignment{Device: id, Sequence: sent.Sequence, Releases: sent.Releases,
			Remove: sent.Remove, RemoveOrders: sent.RemoveOrders, Recalls: sent.Recalls, Settings: sent.Settings})
	}
	clear(p.outbox)
	return assignments
}

// publish lets devices and readers see a new state.
func (p *Dispatcher) publish(state rollout.State, reassign bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if !reassign {
		return
	}
	for _, d := range p.devices.Snapshot().Devices {
		if d.Online {
			p.reassign(d)
		}
	}
}

// resend repeats the assignments that have gone unanswered, after twice as long each time.
func (p *Dispatcher) resend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	fleet := p.devices.Snapshot()
	for _, d := range fleet.Devices {
		last := p.deliveries[d.ID]
		if !d.Online || last == nil || p.withDelivery(d).Acknowledged() {
			continue
		}
		if fleet.Time.Sub(last.sentAt) > resendAfter<<min(last.resends, maxResendDoublings) {
			last.resends++
			p.send(d.ID)
		}
	}
}

// forget drops a device that has been removed.
func (p *Dispatcher) forget(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = p.state.Without(id)
	delete(p.deliveries, id)
	delete(p.outbox, id)
	maps.DeleteFunc(p.newFailures, func(key failureKey, _ rollout.Failure) bool { return key.device == id })
}

// takeAdmissions returns those that are new since it was last called.
func (p *Dispatcher) takeAdmissions() []store.Admission {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.newAdmissions
	p.newAdmissions = nil
	return taken
}

// pendingFailures returns those that devices have reported, and that the published state lacks.
func (p *Dispatcher) pendingFailures() (rollout.State, []rollout.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state, slices.Collect(maps.Values(p.newFailures))
}

// clearFailures comes after they are published, since until then each report brings them again.
func (p *Dispatcher) clearFailures(published []rollout.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range published {
		delete(p.newFailures, keyOf(f))
	}
}

// The methods below need mu to be held.

func (p *Dispatcher) withDelivery(d *devices.Device) rollout.Device {
	last := p.deliveries[d.ID]
	if last == nil {
		return rollout.Device{Device: d, Sent: nothingSent}
	}
	return rollout.Device{Device: d, Sent: last.sent}
}

func (p *Dispatcher) reassign(online *devices.Device) rollout.Device {
	if p.deliveries[online.ID] == nil {
		p.deliveries[online.ID] = &delivery{sent: nothingSent}
	}
	d, changed := p.state.Reassign(p.withDelivery(online))
	p.deliveries[d.ID].sent = d.Sent
	if changed {
		p.admit(d)
		d = p.renumber(d)
		p.send(d.ID)
	}
	return d
}

func (p *Dispatcher) renumber(d rollout.Device) rollout.Device {
	d = d.Renumber(p.counter.Next(), time.Now())
	last := p.deliveries[d.ID]
	last.sent = d.Sent
	last.resends = 0
	return d
}

// admit entitles a device for good to the releases that it is assigned now.
func (p *Dispatcher) admit(d rollout.Device) {
	admitted := p.admitted[d.ID]
	for _, assigned := range d.Sent.Releases {
		admitted = admitted.With(assigned.Rollout)
	}
	if !slices.Equal(admitted, p.admitted[d.ID]) {
		p.admitted[d.ID] = admitted
		p.newAdmissions = append(p.newAdmissions, store.Admission{Device: d.ID, Rollouts: admitted})
	}
}

func (p *Dispatcher) send(id string) {
	last := p.deliveries[id]
	last.sentAt = time.Now()
	p.outbox[id] = last
	select {
	case p.due <- struct{}{}:
	default:
	}
}
