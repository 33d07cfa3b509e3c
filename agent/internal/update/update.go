// Package update brings a device to the releases that it is told to serve, and
// back again if they fail. All but fetching works without a network.
package update

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/internal/health"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/ota"
	"edged/ota/ledger"
	"edged/release/shadow"
)

// StoreDir is under the state folder.
const StoreDir = "ota"

// Release is a verified release. Dir holds its model.toml and files.
type Release struct {
	Name, Version, Digest, Dir string
	Without                    []string                 // variants that were not fetched
	SelfTests                  func(file string) []byte // nil to load it untested
	Proven                     bool                     // it has served here before, and is on no trial
	Shadowed                   int                      // the shadow runs that have cleared it, if they have
	AnyAnswers                 bool                     // its order says that its answers may differ in any way
}

// Host is the part of the agent that serves models.
type Host interface {
	// Activate loads r beside the serving release, calls commit to record it
	// durably, and only then switches. On any error the old release keeps serving.
	Activate(ctx context.Context, r Release, commit func() error) error
	// Report lists, with its digest, each release that serves now. It must not
	// wait for an Activate in progress.
	Report() protocol.Report
}

// Settings may change while the daemon runs.
type Settings struct {
	Trial   time.Duration // zero trusts a release as soon as it has passed its self-test
	MaxRate int64         // bytes a second; zero is no cap
	Mirror  string        // the address of a copy of the repository
	// Discreet keeps labels and figures of answers out of what the device says of an update.
	Discreet bool
}

// Config sets up an Updater. All but the first two fields are optional.
type Config struct {
	StateDir string
	Host     Host
	Log      *slog.Logger
	Settings func() Settings
	Remove   func(model string)
	// Health describes a release, if it serves.
	Health func(name, digest string) (Health, bool)
	// Shadow tries a release on the live inputs of the one that serves. An error says why the verdict is not settled.
	Shadow func(context.Context, Shadowing) (_ shadow.Verdict, runs int, _ error)
	// Answers returns the latest summaries of the release that serves a model, in order of time.
	Answers func(model string) []answers.Summary
	// Problems is told what keeps a model from being served as it should.
	Problems *health.List
	// Announce is told of each change of an update's state.
	Announce func(protocol.Update)
	// InstallBuild takes a build of edged itself, and returns once that has passed or failed its own trial.
	InstallBuild func(ctx context.Context, build Release, rollout int64) error
	// WithdrawBuild leaves a build that the controller has recalled, by the start of its digest.
	WithdrawBuild func(shortDigest string)
	// Random spreads the retries out. Only a simulation, which must repeat itself, sets it.
	Random *rand.Rand
}

// Updater works on one release at a time. It outlives connections, so that losing one interrupts no activation.
type Updater struct {
	config     Config
	store      *ota.Store
	ledger     *ledger.Ledger
	hasWorkers bool // whose health must be watched

	wake, wakeOverseer chan struct{}
	builds             sync.WaitGroup
	mayCollect         atomic.Bool // a release has been given up
	scrubDue           time.Time

	staging stagingLock // held while releases are written or deleted; taken first

	switching  sync.Mutex           // held while what serves is being changed; guards the four below
	counted    map[ota.Release]bool // those on trial whose start this run has counted
	trials     map[ota.Release]*trial
	downSince  map[ota.Release]time.Time
	probations map[ota.Release]*probation

	mu         sync.Mutex
	assignment ota.Assignment
	jobs       []*job
	faults     map[ota.Release]*fault
	online     context.Context // ends with the connection that source belongs to; nil before any assignment
	source     ota.Source
	changed    func()
}

// New opens the device's store, and changes nothing in it.
func New(config Config) (*Updater, error) {
	store, err := ota.OpenStore(filepath.Join(config.StateDir, StoreDir))
	if err != nil {
		return nil, err
	}
	u := &Updater{
		store: store, ledger: store.Ledger(), hasWorkers: config.Health != nil,
		wake: make(chan struct{}, 1), wakeOverseer: make(chan struct{}, 1), scrubDue: time.Now().Add(firstScrub),
		counted: map[ota.Release]bool{}, trials: map[ota.Release]*trial{}, downSince: map[ota.Release]time.Time{},
		probations: map[ota.Release]*probation{}, faults: map[ota.Release]*fault{}, changed: func() {},
	}
	config.complete()
	u.config = config
	for _, a := range u.ledger.Trials() {
		u.jobs = append(u.jobs, &job{Assigned: a, state: protocol.Serving, local: true})
	}
	return u, nil
}

func (c *Config) complete() {
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	if c.Settings == nil {
		c.Settings = func() Settings { return Settings{} }
	}
	if c.Remove == nil {
		c.Remove = func(string) {}
	}
	if c.Health == nil {
		c.Health = func(_, digest string) (Health, bool) { return Health{}, c.Host.Report().Serves(digest) }
	}
	if c.Answers == nil {
		c.Answers = func(string) []answers.Summary { return nil }
	}
	if c.Problems == nil {
		c.Problems = health.NewList(c.Log)
	}
	if c.Announce == nil {
		c.Announce = func(protocol.Update) {}
	}
}

// Store is where assignments are verified.
func (u *Updater) Store() *ota.Store { return u.store }

// OnChange has changed called, without waiting, whenever Updates has something new to say.
func (u *Updater) OnChange(changed func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changed = changed
}

// report tells the controller of a change that is no job's.
func (u *Updater) report() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.changed()
}

// Describe fills in what a status says of orders and updates.
func (u *Updater) Describe(status *protocol.Status) {
	status.Sequence = u.ledger.Sequence()
	status.Updates = u.Updates()
	status.Held, status.LastOrder = u.ledger.Held()
}

// Run works until ctx ends. Call Restore first.
func (u *Updater) Run(ctx context.Context) {
	u.staging.Lock()
	u.dropAttachment() // that a crash has left
	u.staging.Unlock()
	var overseer sync.WaitGroup
	overseer.Go(func() { u.keepOverseeing(ctx) })
	u.keepWorking(ctx)
	overseer.Wait()
	u.builds.Wait()
	u.Stop()
}

// Step does at once, and on the caller's goroutine, all that Run would do now. A simulation calls it and Stop in place of Run.
func (u *Updater) Step(ctx context.Context) {
	for busy := true; busy && ctx.Err() == nil; {
		u.oversee(ctx)
		busy, _ = u.work(ctx)
	}
}

// Stop records a clean stop, which counts against no trial.
func (u *Updater) Stop() {
	u.switching.Lock()
	defer u.switching.Unlock()
	for _, a := range u.ledger.Trials() {
		u.ledger.Stop(a.Release)
	}
	_ = u.ledger.Flush() // at worst, this run counts as a crash
}

func (u *Updater) delay(d backoff.Delay) backoff.Delay {
	d.Random = u.config.Random
	return d
}

func (u *Updater) locate(r ota.Release) Release {
	without, _ := u.store.Without(r)
	return Release{Name: r.Name, Version: r.Version, Digest: r.Digest, Dir: u.store.Dir(r), Without: without,
		SelfTests: func(file string) []byte { return u.store.SelfTest(r, file) }}
}

// serving returns the release that answers for a model now, if any.
func (u *Updater) serving(name string) ota.Release {
	for _, m := range u.config.Host.Report().Models {
		if m.Name == name {
			return ota.Release{Name: name, Version: m.Version, Digest: m.Digest}
		}
	}
	return ota.Release{}
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
