// Package serving holds the loaded releases, and picks the variant for each request.
package serving

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"edged/agent/internal/events"
	"edged/agent/internal/health"
	"edged/agent/internal/program"
	"edged/agent/internal/schedule"
	"edged/agent/internal/sequence"
	"edged/agent/internal/worker"
	"edged/internal/protocol/answers"
	"edged/internal/protocol/problem"
	"edged/task/media/picture"
	"edged/telemetry/meter"
)

// Why a request may get no lease.
var (
	ErrNotFound = errors.New("no such model")
	ErrBusy     = schedule.ErrFull
)

// Source is a release on disk. Name, if set, must be the manifest's.
type Source struct {
	Dir, Name, Digest string
	Without           []string  // variants that the device did not fetch
	SelfTests         SelfTests // optional
	// Proven says that it has served on this device before. It may then leave a back end that
	// the daemon was told to use, to pass its self-tests, even while another release serves.
	Proven bool
	// Shadowed is as in answers.Summary.
	Shadowed int64
}

// signed is false for a folder that a person edits.
func (s Source) signed() bool { return s.Digest != "" }

// Registry maps each model's name to the release that serves it.
type Registry struct {
	// These are optional, and are set before the first Activate.
	Events *events.Bus
	Meter  *meter.Meter
	Memory func() (available, total uint64, err error)
	Engine func() (precision string, gpuBudget int64)
	// OnTrial says whether a model's release has yet to pass its trial.
	OnTrial func(model string) bool
	// Summaries is given each summary of a release's answers, while a caller waits.
	Summaries func(model, version string, _ answers.Summary)
	// Problems is the device's list. A request for a model that is not loaded is refused in its words.
	Problems *health.List

	start   worker.Starter
	backend string
	log     *slog.Logger
	changed func()

	started    chan struct{}
	loading    sync.Mutex    // one release loads at a time, to bound memory
	timing     chan struct{} // as in worker.Host
	closing    context.Context
	close      context.CancelFunc
	draining   sync.WaitGroup
	generation atomic.Uint64
	device     *schedule.Device
	asked      chan struct{}
	sequences  sequence.Table

	mu              sync.Mutex
	releases        map[string]*release
	misanswers      map[string]misanswer // by model
	hot             bool                 // a new model starts on its lightest variant
	pins, fleetPins map[string]string    // variants by model
}

// NewRegistry returns an empty registry that calls changed whenever another release or variant
// serves, and after a release's first request.
func NewRegistry(start worker.Starter, backend string, log *slog.Logger, changed func()) *Registry {
	r := &Registry{start: start, backend: backend, log: log, changed: changed,
		started: make(chan struct{}), asked: make(chan struct{}, 1), pins: map[string]string{}, releases: map[string]*release{}}
	r.Problems = health.NewList(log)
	r.timing = make(chan struct{}, 1)
	r.misanswers = map[string]misanswer{}
	r.device = schedule.NewDevice(picture.MaxPixels)
	r.closing, r.close = context.WithCancel(context.Background())
	return r
}

// MarkStarted says that the models found at start-up have been tried.
// Until then a request for an unknown model waits.
func (r *Registry) MarkStarted() { close(r.started) }

// Started is closed by MarkStarted.
func (r *Registry) Started() <-chan struct{} { return r.started }

// Activate loads source beside the serving release, calls commit if there is
// one, and switches. The old release answers the requests it already has.
// If no back end or precision passes the self-tests, the error matches selftest.ErrWrong.
func (r *Registry) Activate(ctx context.Context, source Source, commit func() error) error {
	r.loading.Lock()
	defer r.loading.Unlock()
	next, err := r.load(ctx, source)
	r.noteSelfTest(source, err)
	if err != nil {
		return err
	}
	if err := r.keepSpace(next); err != nil {
		next.workers.Close()
		return err
	}
	if commit != nil {
		if err := commit(); err != nil {
			next.workers.Close()
			return err
		}
	}
	r.swap(next.Name, next)
	best := next.variants[0].Placement()
	r.log.Info("serving", "model", next.Name, "version", next.Version, "backend", best.Backend, "device", best.Device)
	r.publish(next.record, "model", "serving", fmt.Sprintf("serving %s %s on %s", next.Name, next.Version, best.Backend))
	program.Unmap()
	return nil
}

// Remove stops serving a model once its requests are answered.
func (r *Registry) Remove(name string) {
	r.swap(name, nil)
	r.mu.Lock()
	delete(r.misanswers, name)
	r.mu.Unlock()
	r.log.Info("no longer serving", "model", name)
	r.Events.Publish(events.Event{Kind: "model", Model: name, State: "removed", Message: "no longer serving " + name})
}

func (r *Registry) swap(name string, next *release) {
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.releases[name]
	if old != nil {
		r.retire(old)
	}
	if next != nil {
		next.inherit(old, r.hot)
	}
	r.Problems.Clear(problem.Model, name)
	r.Problems.Set(problem.Misread, name, next.misread())
	delete(r.releases, name)
	r.generation.Add(1)
	if next != nil {
		r.releases[name] = next
	}
	if len(r.releases) == 0 { // nothing looks for the GPU any more
		r.Problems.Clear(problem.GPUMissing, "")
	}
}

// Close ends every worker. Call it after the last Activate and request.
func (r *Registry) Close() {
	r.close()
	for _, m := range r.Models() {
		r.swap(m.Name, nil)
	}
	r.draining.Wait()
}

// Generation changes whenever a release arrives or goes.
func (r *Registry) Generation() uint64 { return r.generation.Load() }

// retire closes a release once it has answered the requests that it already has.
func (r *Registry) retire(old *release) {
	r.draining.Go(func() {
		defer context.AfterFunc(r.closing, old.workers.Close)()
		old.leases.Wait()
		old.workers.Close()
	})
}

func (r *Registry) publish(of *record, kind, state, message string) {
	r.Events.Publish(events.Event{Kind: kind, Model: of.ladder.Name, Version: of.ladder.Version, State: state, Message: message})
}

// Models describes what serves, by name.
func (r *Registry) Models() []Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	models := []Model{}
	for _, name := range slices.Sorted(maps.Keys(r.releases)) {
		models = append(models, r.releases[name].describe(r.pin(name)))
	}
	return models
}

// Model describes one model, with the ports of the entry that name means. An empty version means the one that serves.
func (r *Registry) Model(ctx context.Context, name, version string) (m Model, err error) {
	err = r.with(ctx, name, version, func(release *release, entry int) error {
		m = release.describe(r.pin(release.Name))
		if entry != noEntry {
			m.Inputs, m.Outputs = release.callersPorts(entry)
			m.Stateful = release.isStateful(entry)
			m.SequenceIdle = release.SequenceIdle
		}
		return nil
	})
	return m, err
}

// Lease reserves a place for one request. The caller must call Done.
func (r *Registry) Lease(ctx context.Context, name, version string) (lease *Lease, err error) {
	err = r.with(ctx, name, version, func(release *release, entry int) error {
		if entry == noEntry && release.tasks == nil { // a task calls the entries itself
			return release.needsEntry()
		}
		lease = &Lease{registry: r, release: release, entry: entry, pin: r.pin(release.Name)}
		if err := lease.heed(wishesOf(ctx)); err != nil {
			return err
		}
		if err := release.scheduler.Enter(); err != nil {
			return fmt.Errorf("%w: %s already has %d in progress: send fewer at once, and retry", err, release.Name, schedule.MaxRequests)
		}
		release.leases.Add(1)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// with calls use under the lock. called is a model's name, perhaps with one of its entries.
func (r *Registry) with(ctx context.Context, called, version string, use func(_ *release, entry int) error) error {
	name := modelName(called)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.releases[name] == nil {
		r.mu.Unlock()
		select {
		case <-r.started:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	switch release := r.releases[name]; {
	case release == nil && r.Problems.Text(problem.Model, name) != "":
		return fmt.Errorf("%w: %s", worker.ErrUnavailable, r.Problems.Text(problem.Model, name))
	case release == nil && len(r.releases) == 0:
		return fmt.Errorf("%w %.80q: this device has no models yet, and 'edged status' says why", ErrNotFound, called)
	case release == nil:
		return fmt.Errorf("%w %.80q: this device serves %s", ErrNotFound, called, strings.Join(slices.Sorted(maps.Keys(r.releases)), ", "))
	case version != "" && version != release.Version:
		return fmt.Errorf("%w version %.80q: this device serves %s %s", ErrNotFound, version, name, release.Version)
	default:
		entry, err := release.entryCalled(called)
		if err != nil {
			return err
		}
		return use(release, entry)
	}
}
