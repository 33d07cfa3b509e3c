package update

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/internal/protocol"
	"edged/ota"
	"edged/ota/repository"
	"edged/ota/signing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually's deadline only bounds a test that is going to fail. In a bubble it passes in no time.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

var warm sync.Once

// inBubble first has the compressor make its channels, which must be outside any bubble.
func inBubble(t *testing.T, test func(*testing.T)) {
	warm.Do(func() {
		o := newOperator(t)
		store, err := ota.OpenStore(filepath.Join(o.enrol(), StoreDir))
		must(t, err)
		must(t, store.Stage(t.Context(), o.source, o.push("0", strings.Repeat("0", 999)).Release))
	})
	synctest.Test(t, test)
}

// operator signs releases of the model m, and is its own controller.
type operator struct {
	t        testing.TB
	dir      string
	repo     *repository.Repository
	signer   *signing.Signer
	sequence int64
	drafts   map[ota.Release]signing.Draft
	selfTest func(file string) ([]byte, error)
}

func newOperator(t testing.TB) *operator {
	o, keys := &operator{t: t, dir: t.TempDir(), drafts: map[ota.Release]signing.Draft{}}, t.TempDir()
	must(t, repository.Create(o.dir, keys, keys, ""))
	var err error
	o.repo, err = repository.Open(o.dir, keys)
	must(t, err)
	o.signer, err = signing.OpenSigner(keys, "")
	must(t, err)
	return o
}

// enrol returns a new device's state folder.
func (o *operator) enrol() string {
	dir := o.t.TempDir()
	must(o.t, ota.TrustRoot(filepath.Join(dir, StoreDir), o.repo.Root()))
	return dir
}

func (o *operator) push(version, model string, settings ...string) ota.Assigned {
	dir := testmodel.Release(o.t, filepath.Join(o.t.TempDir(), "m"), "version = '"+version+"'\n"+strings.Join(settings, "\n"), model)
	draft := signing.Draft{Dir: dir, SelfTests: map[string][]byte{}}
	var err error
	draft.ModelTOML, err = os.ReadFile(filepath.Join(dir, "model.toml"))
	if must(o.t, err); o.selfTest != nil {
		draft.SelfTests["a.onnx"], err = o.selfTest(filepath.Join(dir, "a.onnx"))
		must(o.t, err)
	}
	r, err := o.signer.Publish(o.t.Context(), o.repo, draft, nil)
	must(o.t, err)
	o.drafts[r] = draft
	o.sequence++
	return ota.Assigned{Release: r, Rollout: o.sequence}
}

func (o *operator) bundle(a ota.Assigned) []byte {
	sealed, err := o.repo.SealBundle(a.Release, nil, time.Hour)
	must(o.t, err)
	var out bytes.Buffer
	must(o.t, o.drafts[a.Release].WriteBundle(o.t.Context(), &out, sealed, nil))
	return out.Bytes()
}

func (o *operator) source(_ context.Context, path string, _ int64) ([]byte, error) {
	return fs.ReadFile(o.repo, path)
}

// running is an updater at work.
type running struct {
	*Updater
	t    testing.TB
	ctx  context.Context
	stop func()
}

func run(t testing.TB, config Config) *running {
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	u, err := New(config)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	u.Restore(ctx)
	var work sync.WaitGroup
	work.Go(func() { u.Run(ctx) })
	r := &running{u, t, ctx, func() { cancel(); work.Wait() }}
	t.Cleanup(r.stop)
	return r
}

// deliver does what the link does with an assignment.
func (r *running) deliver(o *operator, assignment ota.Assignment) error {
	o.sequence++
	assignment.Device, assignment.Sequence = "me", o.sequence
	payload, err := o.repo.Assign(assignment)
	must(r.t, err)
	if assignment, err = r.store.Accept(r.ctx, o.source, "me", payload); err == nil {
		r.Assign(r.ctx, o.source, assignment)
	}
	return err
}

func (r *running) order(o *operator, a ota.Assigned) {
	r.t.Helper()
	must(r.t, r.deliver(o, ota.Assignment{Releases: []ota.Assigned{a}}))
}

func (r *running) await(version, state, reason string) (u protocol.Update) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the update is %+v", u)
		}
	}()
	eventually(r.t, version+" "+state+" "+reason, func() bool {
		for _, u = range r.Updates() {
			return u.Version == version && u.State == state && strings.Contains(u.Reason, reason)
		}
		return false
	})
	return u
}

// board is a host that runs no model. Its health is whatever the test says.
type board struct {
	*running
	dir      string
	settings Settings

	mu      sync.Mutex
	release Release
	loaded  []string
	health  map[string]Health // by version
	refuse  map[string]error
	onLoad  func() // optional; called under the lock
}

const trialTime = time.Minute

func newBoard(t testing.TB, dir string) *board {
	b := &board{dir: dir, settings: Settings{Trial: trialTime}, health: map[string]Health{}, refuse: map[string]error{}}
	b.boot(t)
	return b
}

func (b *board) boot(t testing.TB) {
	b.release = Release{}
	b.running = run(t, Config{StateDir: b.dir, Host: b,
		Settings: func() (s Settings) { b.with(func() { s = b.settings }); return s },
		Remove:   func(string) { b.with(func() { b.release = Release{} }) },
		Health: func(_, digest string) (health Health, serves bool) {
			b.with(func() { health, serves = b.health[b.release.Version], b.release.Digest == digest })
			return health, serves
		}})
}

func (b *board) with(use func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	use()
}

func (b *board) Activate(_ context.Context, r Release, commit func() error) (err error) {
	b.with(func() { b.loaded, err = append(b.loaded, r.Version), b.refuse[r.Version] })
	if err == nil {
		if err = commit(); err == nil {
			b.with(func() {
				b.release = r
				if b.onLoad != nil {
					b.onLoad()
				}
			})
		}
	}
	return err
}

func (b *board) Report() (report protocol.Report) {
	b.with(func() {
		if r := b.release; r.Digest != "" {
			report.Models = []protocol.ModelReport{{Name: r.Name, Version: r.Version, Digest: r.Digest}}
		}
	})
	return report
}

func (b *board) install(o *operator, a ota.Assigned) {
	b.t.Helper()
	b.order(o, a)
	b.await(a.Version, protocol.Serving, "")
}

// want checks what serves, and every release that has been loaded so far.
func (b *board) want(serving, loaded string) {
	b.t.Helper()
	b.with(func() {
		if got := strings.Join(b.loaded, " "); b.release.Version != serving || got != loaded {
			b.t.Errorf("%q serves after loading %q, want %q after %q", b.release.Version, got, serving, loaded)
		}
	})
}

// crash restarts the board from its disk as it is now, with no clean stop.
func (b *board) crash() {
	image := b.t.TempDir()
	must(b.t, os.CopyFS(image, os.DirFS(b.dir)))
	b.stop()
	b.dir = image
	b.boot(b.t)
}

func (b *board) stored() int {
	entries, _ := os.ReadDir(filepath.Join(b.dir, StoreDir, "releases"))
	return len(entries)
}
