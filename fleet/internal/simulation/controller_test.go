package simulation

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"edged/agent/updatetest"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
	"edged/ota"
	"edged/ota/repository"
)

const year = 365 * 24 * time.Hour

// controller is the real coordinator and repository, and what the relay does between them and the broker.
type controller struct {
	w          *world
	db         *database
	repository *repository.Repository
	access     *repository.Access
	coordinator.Parts

	skew          time.Duration // of its clock, which the operator shares
	pausedUntil   time.Time     // it is frozen until then
	isolatedUntil time.Time     // it runs, but no device can reach it
	renewed       time.Time
	inbox         map[string][][]byte // assignments on their way, by device
}

// found makes a fleet whose devices are enrolled, and have yet to connect.
func (w *world) found(devices int) {
	w.must(os.Mkdir(w.path("controller"), 0o700))
	w.must(os.Mkdir(w.path("operator"), 0o700))
	w.must(repository.Create(w.path("repository"), w.path("controller"), w.path("operator"), ""))
	w.controller = &controller{w: w, db: newDatabase()}
	w.operator = &operator{w: w}
	for n := range devices {
		name := fmt.Sprint("d", n+1)
		site := pick(w, sites...)
		w.controller.db.devices[name] = store.Device{ID: name, Name: name, Enrolled: time.Now(), Labels: map[string]string{"site": site}}
		w.devices = append(w.devices, newDevice(w, name, site))
	}
	w.controller.start()
	for _, d := range w.devices {
		w.must(ota.TrustRoot(d.storeDir(), w.controller.repository.Root()))
		d.boot()
	}
}

func (w *world) path(names ...string) string { return filepath.Join(w.dir, filepath.Join(names...)) }

func (c *controller) now() time.Time { return time.Now().Add(c.skew) }

// start forgets all that was not stored, as after a crash.
func (c *controller) start() {
	var err error
	c.repository, err = repository.OpenWithClock(c.w.path("repository"), c.w.path("controller"), c.now)
	c.w.must(err)
	noSamples := func(context.Context, string, time.Time, time.Time) ([]protocol.Sample, error) { return nil, nil }
	c.Parts, err = coordinator.Load(c.w.ctx, c.db, noSamples, c.repository, slog.New(slog.DiscardHandler))
	c.w.must(err)
	c.Devices.SetLinked(true)
	c.access = repository.NewAccess(c.repository, c.Entitlements)
	c.pausedUntil = time.Time{}
	c.renewed = time.Now()
	c.inbox = map[string][][]byte{}
	for _, d := range c.w.devices {
		d.hangUp()
	}
}

func (c *controller) paused() bool { return time.Now().Before(c.pausedUntil) }

func (c *controller) reachable() bool { return !c.paused() && !time.Now().Before(c.isolatedUntil) }

func (c *controller) mend() {
	c.pausedUntil = time.Time{}
	c.isolatedUntil = time.Time{}
	if c.skew != 0 {
		c.setClock(0)
	}
}

func (c *controller) setClock(skew time.Duration) {
	c.db.shift(c.skew - skew)
	c.skew = skew
	c.start()
}

func (c *controller) step() {
	if c.paused() {
		return
	}
	c.Coordinator.Tick(c.w.ctx)
	if time.Since(c.renewed) > 10*time.Minute {
		c.renewed = time.Now()
		c.w.must(c.repository.Renew())
	}
}

// hear takes a status, and the roots that the controller then asks the device for.
func (c *controller) hear(d *device, status protocol.Status) {
	from, err := c.repository.Report(status.Metadata)
	for asked := int64(0); err == nil && from > asked; {
		asked = from
		answer := status.Metadata
		answer.Roots = d.updater.Store().RootsFrom(asked)
		from, err = c.repository.Report(answer)
	}
	c.w.must(err)
	c.Dispatcher.Heard(d.name, status)
}

// collect signs what the dispatcher has to send, and returns what is for one device.
func (c *controller) collect(d *device) [][]byte {
	for _, assignment := range c.Dispatcher.Outbox() {
		payload, err := c.repository.Assign(assignment)
		c.w.must(err)
		c.inbox[assignment.Device] = append(c.inbox[assignment.Device], payload)
	}
	payloads := c.inbox[d.name]
	delete(c.inbox, d.name)
	return payloads
}

// fetch answers a device. What goes wrong depends on the time alone, since chunks may be fetched in any order.
func (c *controller) fetch(d *device, path string) ([]byte, error) {
	if !c.reachable() || !d.connected() || d.stalls {
		return nil, updatetest.ErrLink
	}
	if err := c.access.Check(d.name, path); err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(c.repository, path)
	if err == nil && d.altered != "" && filepath.Dir(filepath.Dir(path)) == d.altered {
		data[len(data)/2] ^= 1
	}
	return data, err
}
