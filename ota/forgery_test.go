package ota_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/ota"
	"edged/ota/internal/online"
	"edged/ota/keyring"
	"edged/ota/trust"
)

func TestAFlippedByteInAnyFetchedFileIsRefused(t *testing.T) {
	w, model := newWorld(t), noise(100_000)
	r := w.publish("1", model)
	head, err := online.ReadHead(w.repoDir)
	must(t, err)
	paths := []string{trust.TimestampPath, trust.Path(metadata.SNAPSHOT, head.Version), trust.Path(metadata.TARGETS, head.TargetsVersion)}
	for _, pattern := range []string{"targets/*/*", "blobs/*/*"} {
		found, err := fs.Glob(os.DirFS(w.repoDir), pattern)
		must(t, err)
		paths = append(paths, found...)
	}
	if len(paths) < 9 {
		t.Fatalf("only found %q", paths)
	}
	for _, victim := range paths {
		w.storeDir = t.TempDir()
		must(t, ota.TrustRoot(w.storeDir, w.repo.Root()))
		w.reopenStore()
		err := w.store.Stage(t.Context(), func(ctx context.Context, path string, limit int64) ([]byte, error) {
			data, err := w.source(ctx, path, limit)
			if path == victim {
				data[len(data)*2/3] ^= 1
			}
			return data, err
		}, r)
		if _, missing := os.Stat(w.store.Dir(r)); err == nil || missing == nil {
			t.Errorf("a flip in %s went unnoticed", victim)
		}
		w.wantStaged(r, model)
	}
}

func TestStolenControllerCannotIntroduceARelease(t *testing.T) {
	w, thief := newWorld(t), newWorld(t)
	good, evil := w.publish("1", noise(10)), thief.publish("1", noise(20))
	must(t, w.stage(good))
	for _, dir := range []string{"blobs", "targets"} {
		must(t, fs.WalkDir(thief.repo, dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, _ := fs.ReadFile(thief.repo, path)
			return trust.Put(w.repoDir, path, data)
		}))
	}
	wantError(t, w.stage(evil), "the operator has not signed")

	// It can sign a snapshot and a timestamp, but the targets only with keys that the root does not name for them.
	theirs, err := online.ReadHead(thief.repoDir)
	must(t, err)
	targets, err := metadata.Targets().FromBytes(theirs.Targets)
	must(t, err)
	for _, key := range [][]byte{thief.key("targets"), w.key("online")} {
		head, err := online.ReadHead(w.repoDir)
		must(t, err)
		head.TargetsVersion++
		targets.Signed.Version = head.TargetsVersion
		head.Targets, err = keyring.Sign(targets, key)
		must(t, err)
		must(t, head.Advance(w.repoDir, w.key("online"), 0, nil))
		wantError(t, w.stage(evil), "targets metadata has no valid signature")
	}
	_, err = w.signer.Publish(t.Context(), w.repo, draftOf(t, "2", nil), nil)
	wantError(t, err, "cannot be trusted")
}

func TestReplayedMetadataIsRefused(t *testing.T) {
	w := newWorld(t)
	first := w.publish("1", nil)
	old, err := fs.ReadFile(w.repo, trust.TimestampPath)
	must(t, err)
	must(t, w.stage(w.publish("2", nil)))
	must(t, trust.Put(w.repoDir, trust.TimestampPath, old))
	w.reopenStore()
	wantError(t, w.stage(first), "stale: it was replayed")
}

// tampered returns a source that alters the files whose paths contain part.
func (w *world) tampered(part string, alter func([]byte) []byte) ota.Source {
	return func(ctx context.Context, path string, limit int64) ([]byte, error) {
		data, err := w.source(ctx, path, limit)
		if strings.Contains(path, part) {
			if data = alter(data); data == nil {
				return nil, fs.ErrNotExist
			}
		}
		return data, err
	}
}

func TestMetadataWithoutSignaturesIsRefused(t *testing.T) {
	w := newWorld(t)
	r := w.publish("1", nil)
	strip := func(data []byte) []byte {
		return regexp.MustCompile(`"signatures":\[.*?\]`).ReplaceAll(data, []byte(`"signatures":[]`))
	}
	wantError(t, w.store.Stage(t.Context(), w.tampered("timestamp", strip), r), "timestamp metadata has no valid signature")
}

func TestMetadataMixedFromTwoTimesIsRefused(t *testing.T) {
	for _, role := range []string{metadata.SNAPSHOT, metadata.TARGETS} {
		w := newWorld(t) // a store that holds the true file would not fetch the old one
		first := w.publish("1", nil)
		head, err := online.ReadHead(w.repoDir)
		must(t, err)
		version := map[string]int64{metadata.SNAPSHOT: head.Version, metadata.TARGETS: head.TargetsVersion}[role]
		old, err := fs.ReadFile(w.repo, trust.Path(role, version))
		must(t, err)
		w.publish("2", nil)
		err = w.store.Stage(t.Context(), w.tampered(role+".json", func([]byte) []byte { return old }), first)
		wantError(t, err, "the "+role+" metadata does not belong with the rest")
	}
}

func TestNoFetchIsWithoutABound(t *testing.T) {
	w := newWorld(t)
	must(t, w.store.Stage(t.Context(), func(ctx context.Context, path string, limit int64) ([]byte, error) {
		if limit > 5<<20 {
			t.Errorf("%s may run to %d bytes", path, limit)
		}
		return w.source(ctx, path, limit)
	}, w.publish("1", noise(100_000))))
}

func (w *world) assignment(device string, sequence int64) []byte {
	payload, err := w.repo.Assign(ota.Assignment{Device: device, Sequence: sequence, Releases: []ota.Assigned{{Release: ota.Release{Name: "m", Version: "1", Digest: "d"}, Rollout: 1}}})
	must(w.t, err)
	return payload
}

func (w *world) accept(payload []byte) error {
	_, err := w.store.Accept(w.t.Context(), w.source, "me", payload)
	return err
}

func TestOnlyFreshAuthenticAssignmentsAreAccepted(t *testing.T) {
	w := newWorld(t)
	must(t, w.accept(w.assignment("me", 5)))
	w.reopenStore()
	must(t, w.accept(w.assignment("me", 5)))
	wantError(t, w.accept(w.assignment("me", 4)), "replay")
	wantError(t, w.accept(w.assignment("you", 6)), "another device")
	wantError(t, w.accept(newWorld(t).assignment("me", 6)), "another fleet's")
	wantError(t, w.accept(bytes.Replace(w.assignment("me", 6), []byte(`"version":"1"`), []byte(`"version":"0"`), 1)), "no valid signature")
	wantError(t, w.accept([]byte(`{"v":1,"signed":{"device":"me","sequence":6}}`)), "no valid signature")
	if w.store.Sequence() != 5 {
		t.Errorf("a refused assignment moved the sequence to %d", w.store.Sequence())
	}
}

func FuzzAssignmentAndMetadata(f *testing.F) {
	w := newWorld(f)
	r := w.publish("1", nil)
	timestamp, err := fs.ReadFile(w.repo, trust.TimestampPath)
	must(f, err)
	f.Add(timestamp)
	f.Add([]byte(`{"signed":{"_type":"timestamp","meta":{"snapshot.json":null}}}`))
	f.Add(newWorld(f).assignment("me", 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		forged := func(_ context.Context, path string, _ int64) ([]byte, error) {
			if strings.HasSuffix(path, "root.json") && len(data)%2 == 0 {
				return nil, fs.ErrNotExist
			}
			return data, nil
		}
		if _, err := w.store.Accept(t.Context(), forged, "me", data); err == nil {
			t.Error("accepted as an assignment")
		}
		if w.store.Stage(t.Context(), forged, r) == nil {
			t.Error("accepted as a release")
		}
	})
}
