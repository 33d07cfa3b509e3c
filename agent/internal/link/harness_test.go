package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/fleet"
	"edged/internal/protocol"
	"edged/ota"
)

// patience only bounds a test that is going to fail.
const patience = 45 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// background runs work until the returned function is called or the test ends.
func background(t testing.TB, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func testLog(t testing.TB, who string) *slog.Logger {
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		return nil
	}
	return slog.New(slog.NewTextHandler(t.Output(), nil)).With("who", who)
}

// site is a real controller, with its broker and database, on loopback ports.
type site struct {
	*fleet.Client
	t    testing.TB
	dir  string
	stop func()
}

func (s *site) remove(name string) error {
	_, err := s.Remove(s.t.Context(), name, false)
	return err
}

// sites counts those that were made, to give each a loopback address of its own.
var sites atomic.Uint32

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: t.TempDir()}
	// Init frees the ports that it picks, so on a shared address a parallel test could pick them too.
	address := fmt.Sprintf("127.0.1.%d:0", 1+sites.Add(1)%250)
	must(t, fleet.Init(s.dir, fleet.InitOptions{MQTT: address, HTTP: address}))
	var err error
	s.Client, err = fleet.NewClient(s.dir)
	must(t, err)
	s.start()
	return s
}

func (s *site) start() {
	s.stop = background(s.t, func(ctx context.Context) error { return fleet.Serve(ctx, s.dir, testLog(s.t, "controller")) })
}

func (s *site) token(uses int) string {
	token, err := s.Token(s.t.Context(), uses, 0)
	must(s.t, err)
	return token
}

func (s *site) listing(name string) fleet.Device {
	devices, err := s.Devices(s.t.Context())
	must(s.t, err)
	i := slices.IndexFunc(devices, func(d fleet.Device) bool { return d.Name == name })
	if i < 0 {
		s.t.Fatalf("%s is not among %v", name, devices)
	}
	return devices[i]
}

func (s *site) push(dir string, options fleet.PushOptions) error {
	if options.Timeout == 0 {
		options.Timeout = patience
	}
	// The models are random bytes.
	options.NoLoad = true
	options.NoSelfTest = true
	_, err := s.Push(s.t.Context(), dir, options)
	return err
}

var waiting = fleet.PushOptions{Wait: true}

// release writes a release whose model is size bytes that depend on its version.
func release(t testing.TB, version string, size int) string {
	dir := t.TempDir()
	var seed [32]byte
	copy(seed[:], version)
	weights := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(weights)
	toml := fmt.Sprintf("name = 'm'\nversion = '%s'\n[[variant]]\nname = 'only'\nfile = 'sub/weights.onnx'\n", version)
	must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "sub", "weights.onnx"), weights, 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "model.toml"), []byte(toml), 0o644))
	return dir
}

// board is a real link with a host that runs no model, and cannot load versions named "bad".
type board struct {
	t    testing.TB
	name string
	dir  string
	link *Link
	stop func()

	mu      sync.Mutex
	serving Release
	tried   []string
	trouble error // fails the next activation
}

func (s *site) enrolled(name string) *board {
	b := &board{t: s.t, name: name, dir: s.t.TempDir()}
	_, err := Enroll(s.t.Context(), b.dir, s.token(1), name)
	must(s.t, err)
	return b
}

func (s *site) online(name string) *board {
	b := s.enrolled(name)
	b.start()
	eventually(s.t, name+" online", func() bool { return s.listing(name).Online })
	return b
}

func (b *board) start() {
	b.serving = Release{}
	installed, _ := storedReleases(b.dir) // tests that damage the store look at the error themselves
	for _, r := range installed {
		b.serving = r
	}
	var err error
	b.link, err = New(Config{StateDir: b.dir, Host: b, Interval: func() time.Duration { return time.Minute }, Log: testLog(b.t, b.name)})
	must(b.t, err)
	b.stop = background(b.t, b.link.Run)
}

func (b *board) Activate(_ context.Context, r Release, commit func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tried = append(b.tried, r.Version)
	if err := b.trouble; err != nil {
		b.trouble = nil
		return err
	}
	if r.Version == "bad" {
		return errors.New("the model does not load")
	}
	if err := commit(); err != nil {
		return err
	}
	b.serving = r
	return nil
}

func (b *board) Report() protocol.Report {
	r := b.current()
	if r.Digest == "" {
		return protocol.Report{}
	}
	return protocol.Report{Models: []protocol.ModelReport{{Name: r.Name, Version: r.Version, Digest: r.Digest}}}
}

func (b *board) current() Release {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.serving
}

func (b *board) awaitServing(version string) {
	b.t.Helper()
	eventually(b.t, b.name+" serving "+version, func() bool { return b.current().Version == version })
}

func (b *board) wantTried(versions ...string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.tried, versions) {
		b.t.Errorf("%s activated %q, want %q", b.name, b.tried, versions)
	}
}

// storedReleases verifies the stored releases again. It returns the good ones even with an error.
func storedReleases(stateDir string) ([]Release, error) {
	store, err := ota.OpenStore(filepath.Join(stateDir, storeDir))
	if err != nil {
		return nil, err
	}
	good, err := store.Installed()
	var releases []Release
	for _, r := range good {
		releases = append(releases, Release{Name: r.Name, Version: r.Version, Digest: r.Digest, Dir: store.Dir(r)})
	}
	return releases, err
}
