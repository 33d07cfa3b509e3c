package devices

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
)

// Database is a *store.DB, or what stands in for one in a simulation.
type Database interface {
	Save(ctx context.Context, changes store.Records) error
	SetLabels(ctx context.Context, labels map[string]map[string]string) error
	CheckToken(ctx context.Context, secret []byte, id string) error
	AddDevice(ctx context.Context, secret []byte, id, name string) error
	RemoveDevice(ctx context.Context, id string, keepTokens bool) (api.Removal, error)
}

// Registry holds the fleet's devices in memory. It is safe for concurrent use.
type Registry struct {
	db      Database
	log     *slog.Logger
	changed chan struct{}

	// editing lets one enrolment, removal or change of labels at a time write to the database and then to memory.
	editing sync.Mutex

	// mu guards the fields below. It is never held while the database is used.
	mu           sync.Mutex
	byID         map[string]*entry
	byName       map[string]*entry // by nameKey
	sorted       []*entry          // by name
	reception    Reception
	lastAwake    time.Time
	lastReturn   time.Time // of a device that was reconnecting
	unsavedAudit []api.Entry
}

// entry is a device, and what only the registry needs to know of it.
type entry struct {
	device  *Device
	runs    runLog
	unsaved bool // its last report
	saveDue time.Time
}

// NewRegistry takes the stored devices. Each is offline until it reports.
func NewRegistry(db Database, stored []store.Device, log *slog.Logger) *Registry {
	now := time.Now()
	r := &Registry{db: db, log: log, changed: make(chan struct{}, 1), byID: map[string]*entry{}, byName: map[string]*entry{}, lastAwake: now}
	for _, record := range stored {
		if record.LastSeen.After(now) { // it was stored under a clock that ran ahead
			record.LastSeen = now
		}
		r.add(record)
	}
	r.expectRecent()
	return r
}

// nameKey makes names that differ only in letter case or spacing the same.
func nameKey(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }

func (r *Registry) add(record store.Device) {
	e := &entry{device: &Device{Device: record}}
	r.byID[record.ID] = e
	r.byName[nameKey(record.Name)] = e
	r.sorted = slices.Insert(r.sorted, r.position(record.Name), e)
}

func (r *Registry) position(name string) int {
	i, _ := slices.BinarySearchFunc(r.sorted, name, func(e *entry, name string) int { return cmp.Compare(e.device.Name, name) })
	return i
}

// Changed is ready after a change that may let a rollout move on.
func (r *Registry) Changed() <-chan struct{} { return r.changed }

func (r *Registry) signalChange() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Get returns the device with this ID, or nil.
func (r *Registry) Get(id string) *Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id].current()
}

func (r *Registry) named(name string) *Device {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName[nameKey(name)].current()
}

func (e *entry) current() *Device {
	if e == nil {
		return nil
	}
	return e.device
}

// Find returns the device with this name or ID.
func (r *Registry) Find(nameOrID string) (*Device, error) {
	d := cmp.Or(r.Get(nameOrID), r.named(nameOrID))
	if d == nil {
		return nil, r.unknownDevice(nameOrID)
	}
	return d, nil
}

// unknownDevice offers the names that hold the one given, but takes none for it: a guess could act on the wrong device.
func (r *Registry) unknownDevice(name string) error {
	const mostOffered = 5
	r.mu.Lock()
	defer r.mu.Unlock()
	var alike []string
	part := nameKey(name)
	for key, e := range r.byName {
		if part != "" && strings.Contains(key, part) {
			alike = append(alike, e.device.Name)
		}
	}
	if len(alike) == 0 {
		return api.Refuse(api.ErrUnknown, "no device is named %.80q: 'edgectl devices' lists them", name)
	}
	slices.Sort(alike)
	if len(alike) > mostOffered {
		alike = append(alike[:mostOffered], fmt.Sprintf("or %d more", len(alike)-mostOffered))
	}
	return api.Refuse(api.ErrUnknown, "no device is named %.80q: give a whole name, such as %s", name, strings.Join(alike, ", "))
}

// Snapshot is the fleet at one moment.
type Snapshot struct {
	Devices   []*Device // by name
	Reception Reception
	Time      time.Time
}

// Snapshot returns every device, and how well the controller has been able to hear them.
func (r *Registry) Snapshot() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.noticePause(now)
	r.noticeBlackout(now)
	all := make([]*Device, len(r.sorted))
	for i, e := range r.sorted {
		all[i] = e.device
	}
	return Snapshot{Devices: all, Reception: r.reception, Time: now}
}
