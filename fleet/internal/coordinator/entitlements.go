package coordinator

import (
	"slices"
	"sync"

	"edged/fleet/internal/store"
	"edged/ota"
)

// Entitlements implements repository.Entitlements: a device may fetch what a rollout offers it or ever assigned it, and what was bundled for it.
type Entitlements struct {
	db         Database
	dispatcher *Dispatcher

	mu       sync.Mutex
	granted  map[string][]*ota.Release    // by device ID
	releases map[ota.Release]*ota.Release // one copy of each, however many devices it is granted to
}

func newEntitlements(db Database, dispatcher *Dispatcher, grants []store.Grant) *Entitlements {
	e := &Entitlements{db: db, dispatcher: dispatcher, granted: map[string][]*ota.Release{}, releases: map[ota.Release]*ota.Release{}}
	e.add(grants)
	return e
}

func (e *Entitlements) add(grants []store.Grant) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, g := range grants {
		if e.releases[g.Release] == nil {
			e.releases[g.Release] = new(g.Release)
		}
		release := e.releases[g.Release]
		if !slices.Contains(e.granted[g.Device], release) {
			e.granted[g.Device] = append(e.granted[g.Device], release)
		}
	}
}

// RecordBundle entitles the devices with these IDs, or else all, to a release that is about to be bundled for them.
func (e *Entitlements) RecordBundle(release ota.Release, devices []string) error {
	if len(devices) == 0 {
		devices = []string{store.EveryDevice}
	}
	var records store.Records
	for _, id := range devices {
		records.Grants = append(records.Grants, store.Grant{Device: id, Release: release})
	}
	if err := save(e.db, records); err != nil {
		return err
	}
	e.add(records.Grants)
	return nil
}

// IsMember reports whether a device with this ID is enrolled.
func (e *Entitlements) IsMember(id string) bool { return e.dispatcher.devices.IsMember(id) }

// Entitled lists the releases that the device with this ID may fetch, the likeliest first.
func (e *Entitlements) Entitled(id string) []ota.Release {
	releases, isMember := e.dispatcher.offered(id)
	if !isMember {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, release := range slices.Concat(e.granted[id], e.granted[store.EveryDevice]) {
		releases = append(releases, *release)
	}
	return releases
}

func (p *Dispatcher) offered(id string) (releases []ota.Release, isMember bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.devices.Get(id)
	if d == nil {
		return nil, false
	}
	return p.state.Offered(p.withDelivery(d), p.admitted[id]), true
}
