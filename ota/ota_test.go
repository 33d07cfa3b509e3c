package ota_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/format"
	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/repository"
	"edged/ota/signing"
)

// The compressor makes its channels on first use, which must not be inside a synctest bubble.
func init() { _, _ = blob.Hash{}.Decode(blob.Encode(make([]byte, 999))) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one that says %q", err, words)
	}
}

const onlineKeyFile = "online.key"

// world is one operator, controller and device, joined without a network.
type world struct {
	t              testing.TB
	keys, storeDir string
	repoDir        string
	signer         *signing.Signer
	repo           *repository.Repository
	store          *ota.Store
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, keys: t.TempDir(), storeDir: t.TempDir(), repoDir: t.TempDir()}
	must(t, repository.Create(w.repoDir, w.keys, w.keys, ""))
	var err error
	w.signer, err = signing.OpenSigner(w.keys, "")
	must(t, err)
	w.repo, err = repository.Open(w.repoDir, w.keys)
	must(t, err)
	must(t, ota.TrustRoot(w.storeDir, w.repo.Root()))
	w.reopenStore()
	return w
}

func (w *world) key(role string) ed25519.PrivateKey {
	key, err := keyring.Load(filepath.Join(w.keys, keyring.FileName(role)), "")
	must(w.t, err)
	return key
}

func (w *world) head() online.Head {
	head, err := online.ReadHead(w.repoDir)
	must(w.t, err)
	return head
}

func (w *world) reopenStore() {
	var err error
	w.store, err = ota.OpenStore(w.storeDir)
	must(w.t, err)
}

func (w *world) source(_ context.Context, path string, limit int64) ([]byte, error) {
	data, err := fs.ReadFile(w.repo, path)
	if int64(len(data)) > limit {
		return nil, errors.New("too long")
	}
	return data, err
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func draftOf(t testing.TB, version string, model []byte) signing.Draft {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "m.onnx"), model, 0o644))
	return signing.Draft{Dir: dir, ModelTOML: fmt.Appendf(nil, "name = 'm'\nversion = '%s'\n[[variant]]\nfile = 'm.onnx'\n", version)}
}

func (w *world) publish(version string, model []byte) ota.Release {
	r, err := w.signer.Publish(w.t.Context(), w.repo, draftOf(w.t, version, model), nil)
	must(w.t, err)
	return r
}

func (w *world) stage(r ota.Release) error { return w.store.Stage(w.t.Context(), w.source, r) }

func (w *world) wantStaged(r ota.Release, model []byte) {
	w.t.Helper()
	must(w.t, w.stage(r))
	if got, err := os.ReadFile(filepath.Join(w.store.Dir(r), "m.onnx")); err != nil || !bytes.Equal(got, model) {
		w.t.Fatalf("%s arrived as %d other bytes (%v)", r, len(got), err)
	}
}

func TestFilesOfAwkwardShapesArriveWhole(t *testing.T) {
	w := newWorld(t)
	for i, model := range [][]byte{nil, {7}, noise(16 << 10), noise(16<<10 + 1), make([]byte, 500_000), noise(1 << 20)} {
		w.wantStaged(w.publish(fmt.Sprint(i), model), model)
	}
}

// Pushing the same files must give the same digest in every later release, or it would count as other content.
func TestDigestIsStable(t *testing.T) {
	const want = "d9ac20cca26dbad5c1d7c17514106309b6bd3d0c2a923baf2fcf614026dae6aa"
	if got := newWorld(t).publish("1", noise(300_000)).Digest; got != want {
		t.Errorf("digest %s, want %s", got, want)
	}
}

func TestInterruptedDownloadResumesAndIsNeverVisible(t *testing.T) {
	w, model := newWorld(t), noise(4<<20)
	r := w.publish("1", model)
	var fetched, budget atomic.Int64
	flaky := func(ctx context.Context, path string, limit int64) ([]byte, error) {
		if budget.Add(-1) < 0 {
			return nil, errors.New("link down")
		}
		data, err := w.source(ctx, path, limit)
		fetched.Add(int64(len(data)))
		return data, err
	}
	cuts := 0
	for budget.Store(30); w.store.Stage(t.Context(), flaky, r) != nil; budget.Store(30) {
		if _, err := os.Stat(w.store.Dir(r)); err == nil {
			t.Fatal("half a release has its final name")
		}
		if cuts++; cuts > 20 {
			t.Fatal("the download makes no progress")
		}
	}
	if cuts < 3 || fetched.Load() > int64(len(model))*102/100 {
		t.Errorf("fetched %d bytes for %d, over %d cuts", fetched.Load(), len(model), cuts)
	}
	w.wantStaged(r, model)
}

func TestRepositoryStillServesAfterMonthsAndStoreAfterDecades(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		first, second := w.publish("1", noise(10)), w.publish("2", noise(20))
		must(t, w.stage(first))
		must(t, w.store.Commit(first))

		time.Sleep(8 * day)
		wantError(t, w.stage(second), "expired")
		time.Sleep(100 * day)
		var err error
		w.repo, err = repository.Open(w.repoDir, w.keys)
		must(t, err)
		for range 40 {
			must(t, w.stage(second))
			time.Sleep(day)
			must(t, w.repo.Renew())
		}
		if files, _ := os.ReadDir(filepath.Join(w.repoDir, "metadata")); len(files) > 14 {
			t.Errorf("renewals have left %d files", len(files))
		}

		time.Sleep(50 * 365 * day)
		w.reopenStore()
		if good, err := w.store.Installed(); err != nil || len(good) != 1 || good[0] != first {
			t.Errorf("installed: %v, %v", good, err)
		}
	})
}

func TestOverlappingPushesAllLand(t *testing.T) {
	w := newWorld(t)
	releases := make([]ota.Release, 5)
	var pushes sync.WaitGroup
	for i := range releases {
		draft := draftOf(t, fmt.Sprint(i), noise(i))
		pushes.Go(func() {
			var err error
			if releases[i], err = w.signer.Publish(t.Context(), w.repo, draft, nil); err != nil {
				t.Error(err)
			}
		})
	}
	pushes.Wait()
	for _, r := range releases {
		must(t, w.stage(r))
	}
}

func TestPassphraseGuardsOnlyTheOperatorsKeys(t *testing.T) {
	dir, controller, operator := t.TempDir(), t.TempDir(), t.TempDir()
	must(t, repository.Create(dir, controller, operator, "sesame"))
	_, err := signing.OpenSigner(operator, "")
	wantError(t, err, "is encrypted")
	_, err = signing.OpenSigner(operator, "barley")
	wantError(t, err, "does not open")
	_, err = signing.OpenSigner(operator, "sesame")
	must(t, err)
	must(t, os.RemoveAll(operator))
	_, err = repository.Open(dir, controller)
	must(t, err)
}

func TestNewerStateIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "state.json"), []byte(`{"v":2,"models":[]}`), 0o600))
	if _, err := ota.OpenStore(dir); !errors.Is(err, format.ErrNewer) {
		t.Errorf("got %v, want a refusal of the newer format", err)
	}
}

func TestRepositoryOpensNothingOutsideItself(t *testing.T) {
	w := newWorld(t)
	key := filepath.Join(w.keys, onlineKeyFile)
	relative, err := filepath.Rel(w.repoDir, key)
	must(t, err)
	must(t, os.Symlink(key, filepath.Join(w.repoDir, "link")))
	for _, path := range []string{key, relative, "metadata/../" + relative, "link", "a\x00b"} {
		if _, err := fs.ReadFile(w.repo, path); err == nil {
			t.Errorf("%q was served", path)
		}
	}
}
