package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/ota"
	"edged/ota/keyring"
	"edged/ota/signing"
)

const modelFile = "m.bin"

// What can be wrong with a release.
const (
	healthy     = ""
	doesNotLoad = ", which does not load"
	crashes     = ", which crashes"
)

type release struct {
	ota.Release
	flaw  string
	draft signing.Draft
}

func (r *release) content() string { return "the weights of " + r.Name + " " + r.Version }

// order is one thing that the operator has asked for.
type order struct {
	model   string
	release *release // nil to retire the model
	site    string   // empty for every device

	rollout   int64  // 0 for a bundle
	state     string // of the rollout, when it was last looked at
	withdrawn time.Time

	bundle  []byte
	takenBy map[*device]bool

	// forgotten marks an order from before a restore, or one given while the controller could not know what its devices held.
	forgotten bool
	absences  int // of devices, by their own fault, while it was rolling out
}

func (o *order) reaches(d *device) bool {
	if o.rollout == 0 {
		return o.takenBy[d]
	}
	return o.site == "" || o.site == d.site
}

// operator gives orders as edgectl does, and remembers them all.
type operator struct {
	w        *world
	signer   *signing.Signer
	releases []*release
	orders   []*order // oldest first
	backup   *backup

	wrongClock    bool // the controller's has been, at some time
	restored      bool
	onlineRotated bool
	rotations     int
	lostKeys      bool // a restore has lost a rotation
}

// backup goes with a copy of the folders.
type backup struct {
	db        *database
	skew      time.Duration
	rotations int
	sites     []string
}

func (o *operator) signed(digest string) *release {
	if i := slices.IndexFunc(o.releases, func(r *release) bool { return r.Digest == digest }); i >= 0 {
		return o.releases[i]
	}
	return nil
}

// blind reports whether a restore may have left numbers or keys on the devices that no clock gets past.
// The controller learns those only as the devices report, so an order may have to be given again after that.
func (o *operator) blind() bool { return o.restored && (o.wrongClock || o.lostKeys) }

func (o *operator) draft(model, flaw string) *release {
	r := &release{Release: ota.Release{Name: model, Version: fmt.Sprint(len(o.releases) + 1)}, flaw: flaw}
	r.draft.Dir = o.w.path("drafts", r.Version)
	r.draft.ModelTOML = fmt.Appendf(nil, "name = %q\nversion = %q\n[[variant]]\nname = \"only\"\nfile = %q\n", model, r.Version, modelFile)
	o.w.must(os.MkdirAll(r.draft.Dir, 0o755))
	o.w.must(os.WriteFile(o.w.path("drafts", r.Version, modelFile), []byte(r.content()), 0o644))
	o.releases = append(o.releases, r)
	return r
}

func (o *operator) anyDraft() *release {
	return o.draft(pick(o.w, o.w.models...), pick(o.w, healthy, healthy, healthy, healthy, healthy, healthy, doesNotLoad, crashes))
}

func (o *operator) publish(r *release) {
	var err error
	if o.signer == nil {
		o.signer, err = signing.OpenSigner(o.w.path("operator"), "")
		o.w.must(err)
		o.signer.SetClock(o.w.controller.now)
	}
	r.Release, err = o.signer.Publish(o.w.ctx, o.w.controller.repository, r.draft, nil)
	o.w.must(err)
}

func (o *operator) rollOut(given *order, request api.RolloutRequest) {
	request.Model = given.model
	if given.site != "" {
		request.Where = "site=" + given.site
	}
	started, err := o.w.controller.Coordinator.Start(request)
	if errors.Is(err, api.ErrUnknown) {
		return // there is no such model to retire
	}
	o.w.must(err)
	o.w.log("rollout %d: %s to %q in waves of %v with a soak of %s", started.ID, started.Title(), started.Where, started.Waves, started.Soak)
	given.rollout = started.ID
	given.forgotten = o.blind()
	// A repeat is the same rollout, which has become the latest order again.
	o.orders = slices.DeleteFunc(o.orders, func(old *order) bool {
		repeated := old.rollout == started.ID && !old.forgotten
		if repeated {
			given.absences = old.absences
		}
		return repeated
	})
	o.orders = append(o.orders, given)
}

func (o *operator) anyPlan() (site string, request api.RolloutRequest) {
	request.AllAtOnce = o.w.chance(0.4)
	request.Soak = pick(o.w, "", "", "1m", "5m")
	return pick(o.w, "", "", "", pick(o.w, sites...)), request
}

func (o *operator) push(r *release, site string, request api.RolloutRequest) {
	o.w.log("the operator pushes %s%s", r, r.flaw)
	o.publish(r)
	for _, d := range o.w.devices { // what they were told of its earlier rollouts does not bind this one
		delete(d.recalled, r)
		delete(d.left, r)
	}
	request.Version = r.Version
	request.Digest = r.Digest
	o.rollOut(&order{model: r.Name, release: r, site: site}, request)
}

func (w *world) push() {
	if !w.controller.paused() {
		site, request := w.operator.anyPlan()
		w.operator.push(w.operator.anyDraft(), site, request)
	}
}

func (w *world) pushAgain() {
	if o := w.operator; !w.controller.paused() && len(o.releases) > 0 {
		site, request := o.anyPlan()
		o.push(pick(w, o.releases...), site, request)
	}
}

func (w *world) retire() {
	if !w.controller.paused() {
		site, request := w.operator.anyPlan()
		request.Kind = api.KindRemoval
		w.operator.rollOut(&order{model: pick(w, w.models...), site: site}, request)
	}
}

func (w *world) bundle() {
	o, c := w.operator, w.controller
	if c.paused() {
		return
	}
	r := o.anyDraft()
	w.log("the operator bundles %s%s", r, r.flaw)
	o.publish(r)
	header, err := c.repository.SealBundle(r.Release, nil, 90*24*time.Hour)
	w.must(err)
	w.must(c.Entitlements.RecordBundle(r.Release, nil))
	var file bytes.Buffer
	w.must(r.draft.WriteBundle(w.ctx, &file, header, nil))
	given := &order{model: r.Name, release: r, bundle: file.Bytes(), takenBy: map[*device]bool{}, forgotten: o.blind()}
	o.orders = append(o.orders, given)

	d := pick(w, w.devices...)
	excused := r.flaw != healthy || o.blind() || d.disk.full() || d.disk.fuse > 0 || d.skew > 0 || c.skew < 0
	if err := d.importBundle(given); err != nil && !excused {
		w.fail("%s refuses a bundle that was made just now: %v", d.name, err)
	}
}

func (w *world) importOldBundle() {
	bundles := slices.DeleteFunc(slices.Clone(w.operator.orders), func(o *order) bool { return o.bundle == nil })
	if len(bundles) > 0 {
		_ = pick(w, w.devices...).importBundle(pick(w, bundles...)) // the checks see whether it was right to take it
	}
}

func (d *device) importBundle(o *order) error {
	_, err := d.updater.Import(d.w.ctx, d.name, bytes.NewReader(o.bundle))
	d.w.log("%s imports the bundle of %s: %v", d.name, o.release, err)
	if err == nil {
		o.takenBy[d] = true
	}
	if d.disk.dead() {
		d.mayHold[o.release] = true
	}
	d.rebootIfDead()
	return err
}

// rollouts lists the orders that the controller has, or has had, a rollout for.
func (o *operator) rollouts() []*order {
	return slices.DeleteFunc(slices.Clone(o.orders), func(given *order) bool { return given.rollout <= 0 })
}

func (o *operator) steer(given *order, how string) {
	_, err := o.w.controller.Coordinator.Steer(given.rollout, how, "the operator")
	if !errors.Is(err, api.ErrConflict) {
		o.w.must(err)
		o.w.log("the operator has rollout %d %s", given.rollout, how)
	}
}

func (w *world) rollBack() {
	standing := slices.DeleteFunc(w.operator.rollouts(), func(o *order) bool { return !o.withdrawn.IsZero() })
	if len(standing) > 0 && !w.controller.paused() {
		latest := standing[len(standing)-1]
		w.operator.steer(pick(w, latest, latest, pick(w, standing...)), rollout.Rollback)
	}
}

func (w *world) steer() {
	if all := w.operator.rollouts(); len(all) > 0 && !w.controller.paused() {
		w.operator.steer(all[len(all)-1], pick(w, rollout.Pause, rollout.Pause, rollout.Resume, rollout.Abort))
	}
}

func (w *world) label() {
	if w.controller.paused() {
		return
	}
	d := pick(w, w.devices...)
	d.site = pick(w, sites...)
	d.relabelled = true
	w.log("the operator labels %s %s", d.name, d.site)
	_, err := w.controller.Coordinator.Label(w.ctx, api.Labels{Device: d.name, Labels: map[string]string{"site": d.site}})
	w.must(err)
}

// rotate leaves the keys alone after a restore that lost some, and backs a new root key up, as edgectl says to.
func (w *world) rotate() {
	o := w.operator
	if w.controller.paused() || o.lostKeys {
		return
	}
	role := pick(w, keyring.Root, keyring.Targets, keyring.Online)
	w.log("the operator rotates the %s key", role)
	ring, err := keyring.Open(w.path("operator"), "")
	w.must(err)
	ring.Clock = w.controller.now
	_, err = ring.Change(w.ctx, w.controller.repository, func(d *keyring.Draft) error { return d.Rotate(role) })
	w.must(err)
	o.rotations++
	o.onlineRotated = o.onlineRotated || role == keyring.Online
	if role == keyring.Root && o.backup != nil {
		w.backUp()
	}
}

func (w *world) copyFolders(from, to string, names ...string) {
	for _, name := range names {
		w.must(os.RemoveAll(w.path(to, name)))
		w.must(os.CopyFS(w.path(to, name), os.DirFS(w.path(from, name))))
	}
}

func (w *world) backUp() {
	o := w.operator
	if o.lostKeys {
		return
	}
	w.log("the operator makes a backup")
	w.copyFolders(".", "backup", "repository", "controller", "operator")
	o.backup = &backup{db: w.controller.db.clone(), skew: w.controller.skew, rotations: o.rotations}
	for _, d := range w.devices {
		o.backup.sites = append(o.backup.sites, d.site)
	}
}

func (w *world) restore() {
	o, c := w.operator, w.controller
	if o.backup == nil {
		w.backUp()
		return
	}
	if o.lostKeys {
		return
	}
	w.pass(tick) // no restore is instant
	folders := pick(w, []string{"repository", "controller"}, []string{"repository", "controller", "operator"})
	w.log("the operator restores %v", folders)
	w.copyFolders("backup", ".", folders...)
	c.db = o.backup.db.clone()
	c.db.shift(o.backup.skew - c.skew)
	o.signer = nil
	o.restored = true
	o.lostKeys = o.rotations > o.backup.rotations
	for i, d := range w.devices {
		d.site = o.backup.sites[i]
	}
	for _, given := range o.orders {
		given.forgotten = true
		if stored, known := c.db.rollouts[given.rollout]; given.rollout > 0 && (!known || !given.is(stored)) {
			given.rollout = -1
		}
	}
	c.start()
	pick(w, (*world).push, (*world).pushAgain, (*world).bundle, func(*world) {})(w)
}

// noteAbsence is for when a device drops out by its own fault, which may rightly halt what is rolling out.
func (o *operator) noteAbsence(long bool) {
	for _, given := range o.orders {
		given.absences++
		if long {
			given.absences++
		}
	}
}

// finish resumes what was paused. Where a restore left the controller blind, it pushes once more when every device has reported.
func (o *operator) finish() {
	for _, given := range o.rollouts() {
		if given.state == api.Paused {
			o.steer(given, rollout.Resume)
		}
	}
	if !o.blind() {
		return
	}
	o.w.pass(2 * tick)
	for _, model := range o.w.models {
		r := o.draft(model, healthy)
		o.push(r, "", api.RolloutRequest{})
		o.orders[len(o.orders)-1].forgotten = false
	}
}
