package coordinator

import (
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/selector"
	"edged/ota"
)

// snapshot is the published rollouts and the fleet at one moment. It is read without a lock.
type snapshot struct {
	state rollout.State
	fleet rollout.Fleet
	time  time.Time
}

func (p *Dispatcher) snapshot() snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.devices.Snapshot()
	fleet := rollout.Fleet{Devices: make([]rollout.Device, len(known.Devices)), Reception: known.Reception}
	for i, d := range known.Devices {
		fleet.Devices[i] = p.withDelivery(d)
	}
	return snapshot{state: p.state, fleet: fleet, time: known.Time}
}

// View answers questions about the fleet. Each answer is worked out from a snapshot, so a long one holds nothing up.
type View struct{ dispatcher *Dispatcher }

// Devices lists the devices that where matches, by name.
func (v *View) Devices(where selector.Selector) []api.Device {
	s := v.dispatcher.snapshot()
	list := make([]api.Device, 0, len(s.fleet.Devices))
	for _, d := range s.fleet.Devices {
		if where.Matches(d.Fact) {
			list = append(list, s.state.DescribeDevice(d, s.time))
		}
	}
	return list
}

// Device finds a device by its name or ID.
func (v *View) Device(nameOrID string) (api.Device, error) {
	p := v.dispatcher
	p.mu.Lock()
	defer p.mu.Unlock()
	d, err := p.devices.Find(nameOrID)
	if err != nil {
		return api.Device{}, err
	}
	return p.state.DescribeDevice(p.withDelivery(d), time.Now()), nil
}

// Enrolled returns when the device with this ID enrolled, or zero if it has not.
func (v *View) Enrolled(id string) time.Time { return v.dispatcher.devices.Enrolled(id) }

// Linked reports whether the broker is in reach.
func (v *View) Linked() bool { return v.dispatcher.devices.Linked() }

// Rollout reports on one rollout, and on each of its targets.
func (v *View) Rollout(id int64) (api.Rollout, error) {
	s := v.dispatcher.snapshot()
	return s.state.Describe(id, s.fleet)
}

// Rollouts lists at most limit rollouts, newest first, from below an ID or from the newest if that is 0.
func (v *View) Rollouts(before int64, limit int) []api.Rollout {
	s := v.dispatcher.snapshot()
	return s.state.List(s.fleet, before, limit)
}

// Current lists the rollouts that are under way, and the latest of each model and setting, newest first.
func (v *View) Current() []api.Rollout {
	s := v.dispatcher.snapshot()
	return s.state.Current(s.fleet)
}

// Releases lists what has been rolled out, by model and then newest first.
func (v *View) Releases() []api.Release {
	s := v.dispatcher.snapshot()
	return s.state.Releases(s.fleet)
}

// Preview says what starting a rollout would do. cost gives the bytes that a device needs beyond the releases that it serves.
func (v *View) Preview(request api.RolloutRequest, cost func(held []ota.Release) int64) (api.Preview, error) {
	s := v.dispatcher.snapshot()
	return rollout.Preview(s.state, s.fleet, request, cost, s.time)
}
