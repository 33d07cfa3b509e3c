package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edged/agent/updatetest"
	"edged/internal/protocol"
)

const (
	trialTime   = time.Minute
	reportEvery = 20 * time.Second
	crashEvery  = 6 * time.Second // for a release that crashes
)

var errDead = errors.New("the power is off")

// device is the real updater and store, with what the link does for them, on a board that runs no model.
type device struct {
	w          *world
	name, site string
	dir        string
	updater    *updatetest.Updater
	disk       disk
	skew       time.Duration
	workers    map[string]*worker // by model

	sessions     int
	online       context.Context // nil without a connection
	disconnect   context.CancelFunc
	offlineUntil time.Time
	assigned     bool
	problem      string
	changed      bool
	reported     time.Time
	received     [][]byte // every assignment so far, to replay
	stalls       bool     // its fetches fail during this tick
	altered      string   // the part of the repository that reaches it altered during this tick

	record
}

// worker stands for a loaded release.
type worker struct {
	*release
	since   time.Time
	crashes int
	lost    bool // and cannot start again while its files are damaged
}

func newDevice(w *world, name, site string) *device {
	return &device{w: w, name: name, site: site, dir: w.path(name), record: newRecord()}
}

func (d *device) storeDir() string { return d.w.path(d.name, updatetest.StoreDir) }

func (d *device) boot() {
	d.leave()
	d.disk.powerOn()
	d.workers = map[string]*worker{}
	var err error
	d.updater, err = updatetest.New(updatetest.Config{
		StateDir: d.dir, Host: d, Health: d.health, Remove: d.remove,
		Settings: func() updatetest.Settings { return updatetest.Settings{Trial: trialTime} },
		Random:   rand.New(rand.NewPCG(d.w.random.Uint64(), 0)),
	})
	d.w.must(err)
	d.updater.Store().SetClock(func() time.Time { return time.Now().Add(d.skew) })
	d.updater.OnChange(func() { d.changed = true })
	d.updater.Restore(d.w.ctx)
}

func (d *device) mend() {
	d.disk.mend()
	d.offlineUntil = time.Time{}
	d.skew = 0
}

// Activate implements the updater's host.
func (d *device) Activate(_ context.Context, r updatetest.Release, commit func() error) error {
	if d.disk.dead() {
		return errDead
	}
	release := d.w.operator.signed(r.Digest)
	if release == nil || !d.intact(release) {
		d.w.fail("%s loads %s %s, which is not what the operator signed", d.name, r.Name, r.Version)
	}
	if release.flaw == doesNotLoad {
		return errors.New("it does not load")
	}
	if err := commit(); err != nil {
		return err
	}
	if d.disk.dead() {
		return errDead
	}
	d.checkSwitch(release)
	d.workers[r.Name] = &worker{release: release, since: time.Now()}
	d.changed = true
	return nil
}

func (d *device) releaseDir(r *release) string {
	return filepath.Join(d.storeDir(), "releases", r.Digest)
}

func (d *device) intact(r *release) bool {
	content, _ := os.ReadFile(filepath.Join(d.releaseDir(r), "files", modelFile)) // a missing file differs too
	return string(content) == r.content()
}

// Report implements the updater's host.
func (d *device) Report() (report protocol.Report) {
	for _, name := range d.w.models {
		if serving := d.workers[name]; serving != nil {
			report.Models = append(report.Models, protocol.ModelReport{Name: name, Version: serving.Version, Digest: serving.Digest})
		}
	}
	return report
}

func (d *device) health(name, digest string) (health updatetest.Health, serves bool) {
	serving := d.workers[name]
	if serving == nil || serving.Digest != digest {
		return health, false
	}
	health.Crashes = serving.crashes
	if serving.flaw == crashes {
		health.Crashes += int(time.Since(serving.since) / crashEvery)
	}
	serving.lost = serving.lost && !d.intact(serving.release)
	if serving.lost {
		health.Down = "its files have changed"
	}
	return health, true
}

func (d *device) remove(model string) {
	d.checkRemoval(model)
	delete(d.workers, model)
	d.changed = true
}

// answering returns the release that would answer a request for a model, if any.
func (d *device) answering(model string) *release {
	if serving := d.workers[model]; serving != nil && (!serving.lost || d.intact(serving.release)) {
		return serving.release
	}
	return nil
}

func (d *device) connected() bool { return d.online != nil }

func (d *device) session() string { return fmt.Sprint(d.sessions) }

func (d *device) hangUp() {
	if d.connected() {
		d.disconnect()
		d.online = nil
	}
}

// leave is hangUp with the will that the broker then sends.
func (d *device) leave() {
	if d.connected() && d.w.controller.reachable() {
		d.w.controller.Devices.Left(d.name, d.session())
	}
	d.hangUp()
}

func (d *device) step() {
	w := d.w
	if !w.controller.reachable() {
		d.hangUp()
	} else if !d.connected() && !time.Now().Before(d.offlineUntil) {
		d.sessions++
		d.online, d.disconnect = context.WithCancel(w.ctx)
		d.assigned = false
		d.problem = ""
	}
	d.stalls = w.lossy() && w.chance(0.3)
	d.altered = ""
	if w.lossy() && w.chance(0.2) {
		d.altered = pick(w, "blobs", "targets", ".")
	}
	d.report()
	if d.connected() {
		for _, payload := range w.controller.collect(d) {
			d.receive(payload)
		}
	}
	d.updater.Step(w.ctx)
	if !d.rebootIfDead() {
		d.report()
	}
}

func (d *device) rebootIfDead() bool {
	dead := d.disk.dead()
	if dead {
		d.w.log("%s loses power", d.name)
		d.w.operator.noteAbsence(false)
		d.boot()
	}
	return dead
}

func (d *device) report() {
	if !d.connected() || d.assigned && !d.changed && time.Since(d.reported) < reportEvery {
		return
	}
	d.changed = false
	d.reported = time.Now()
	status := protocol.Status{Session: d.session(), IntervalMs: reportEvery.Milliseconds(), Assigned: d.assigned, Problem: d.problem,
		Settings: &protocol.SettingsReport{}, Metadata: d.updater.Store().Metadata()}
	d.updater.Describe(&status)
	status.Report = d.Report()
	for range d.w.copies() {
		d.w.controller.hear(d, status)
	}
}

// copies is how many times a message arrives.
func (w *world) copies() int {
	if w.lossy() {
		return pick(w, 0, 1, 2)
	}
	return 1
}

func (d *device) receive(payload []byte) {
	for range d.w.copies() {
		d.accept(payload)
	}
	if d.w.lossy() && len(d.received) > 0 && d.w.chance(0.5) {
		d.accept(pick(d.w, d.received...))
	}
	d.received = append(d.received, payload)
}

func (d *device) accept(payload []byte) {
	source := func(_ context.Context, path string, _ int64) ([]byte, error) { return d.w.controller.fetch(d, path) }
	assignment, err := d.updater.Store().Accept(d.online, source, d.name, payload)
	if err != nil {
		if d.problem != err.Error() {
			d.w.log("%s refuses an assignment: %s", d.name, err)
		}
		d.problem = err.Error()
		return
	}
	d.updater.Assign(d.online, source, assignment)
	d.noteRecalls(assignment.Recalls)
	d.problem = ""
	d.assigned = true
	d.changed = true
}

func (d *device) describe() string {
	var serving []string
	for _, model := range slices.Sorted(maps.Keys(d.workers)) {
		serving = append(serving, d.workers[model].String())
	}
	return fmt.Sprintf("%s serves %v, with the updates %+v", d.name, serving, d.updater.Updates())
}
