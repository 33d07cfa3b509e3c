package ota_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/signed"
	"edged/ota/repository"
	"edged/ota/trust"
)

// fixedFleet holds each member's releases.
type fixedFleet map[string][]ota.Release

func (f fixedFleet) IsMember(device string) bool          { return f[device] != nil }
func (f fixedFleet) Entitled(device string) []ota.Release { return f[device] }

// stageThrough fetches a release into an empty store as device, and returns the paths that it asked for.
func (w *world) stageThrough(access *repository.Access, device string, r ota.Release) ([]string, error) {
	w.storeDir = w.t.TempDir()
	must(w.t, ota.TrustRoot(w.storeDir, w.repo.Root()))
	w.reopenStore()
	var mu sync.Mutex
	var paths []string
	err := w.store.Stage(w.t.Context(), func(ctx context.Context, path string, limit int64) ([]byte, error) {
		mu.Lock()
		paths = append(paths, path)
		mu.Unlock()
		if err := access.Check(device, path); err != nil {
			return nil, err
		}
		return w.source(ctx, path, limit)
	}, r)
	return paths, err
}

func TestADeviceFetchesAllOfItsReleasesAndNothingOfOthers(t *testing.T) {
	w := newWorld(t)
	weights := noise(400 << 10)
	own := w.publish("1", weights[:200<<10])
	fleet := fixedFleet{"a": {own}, "idle": {}}
	access := repository.NewAccess(w.repo, fleet)
	ownPaths, err := w.stageThrough(access, "a", own)
	must(t, err)

	other := w.publish("2", weights) // it shares its first chunks
	fleet["b"] = []ota.Release{other}
	otherPaths, err := w.stageThrough(access, "b", other)
	must(t, err)
	var refused, shared int
	for _, path := range otherPaths {
		top := filepath.Dir(path)
		open := top == "metadata" || top == "time"
		err := access.Check("a", path)
		switch {
		case open:
			must(t, errors.Join(err, access.Check("idle", path)))
		case slices.Contains(ownPaths, path):
			must(t, err)
			shared++
		case errors.Is(err, repository.ErrNotAssigned):
			refused++
		default:
			t.Errorf("%s of another release gave %v", path, err)
		}
		for _, disguise := range []string{path, "metadata/../" + path, "time/../" + path} {
			if !open && access.Check("idle", disguise) == nil {
				t.Errorf("a device with no releases may fetch %s", disguise)
			}
		}
	}
	if refused < 5 || shared == 0 {
		t.Errorf("%d files were refused and %d shared", refused, shared)
	}
	delete(fleet, "a")
	for _, path := range ownPaths {
		if access.Check("a", path) == nil {
			t.Errorf("a removed device may fetch %s", path)
		}
	}
}

func TestAccessNoticesAMendedRelease(t *testing.T) {
	w := newWorld(t)
	weights := noise(300 << 10)
	first := w.publish("1", weights[:150<<10])
	second := w.publish("2", weights[150<<10:])
	access := repository.NewAccess(w.repo, fixedFleet{"a": {second, first}})

	digest, err := blob.ParseHash(first.Digest)
	must(t, err)
	data, err := fs.ReadFile(w.repo, index.Path(first.Name, first.Version, digest))
	must(t, err)
	x, err := index.Parse(data)
	must(t, err)
	must(t, os.Remove(filepath.Join(w.repoDir, x.Files[1].Chunks.Path())))
	_, err = w.stageThrough(access, "a", first)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a lost chunk list gave %v", err)
	}
	wantError(t, access.Check("a", blob.Sum(nil).Path()), "damaged in the repository")

	w.publish("1", weights[:150<<10])
	for _, release := range []ota.Release{first, second, first} {
		_, err := w.stageThrough(access, "a", release)
		must(t, err)
	}
}

// storeLongList stores the index and chunk list of a release of 1 GiB, without its chunks.
func storeLongList(w *world) (ota.Release, []blob.Hash) {
	const chunks, chunkBytes = 32 << 10, 32 << 10
	list := []byte{1}
	var blobs []blob.Hash
	for hash := range slices.Chunk(noise(chunks*len(blob.Hash{})), len(blob.Hash{})) {
		list = append(append(list, hash...), 0, 0, chunkBytes>>8, 0)
		blobs = append(blobs, blob.Hash(hash))
	}
	for page := range slices.Chunk(list, blob.PageBytes) {
		blobs = append(blobs, blob.Sum(page))
	}
	x := index.Index{Name: "m", Version: "1", Files: []index.File{{Path: "m.onnx", Size: chunks * chunkBytes, Chunks: blob.Sum(list)}}}
	data, err := x.Encode()
	must(w.t, err)
	must(w.t, w.repo.Put(w.t.Context(), [][]byte{list}))
	must(w.t, trust.Put(w.repoDir, index.Path(x.Name, x.Version, blob.Sum(data)), data))
	return signed.Release(x, data), blobs
}

func TestThePagesOfALongChunkListBelongToItsRelease(t *testing.T) {
	w := newWorld(t)
	release, blobs := storeLongList(w)
	access := repository.NewAccess(w.repo, fixedFleet{"a": {release}})
	for _, hash := range blobs {
		must(t, access.Check("a", hash.Path()))
	}
}

func BenchmarkAccessToAChunkOfAGigabyteRelease(b *testing.B) {
	w := newWorld(b)
	release, blobs := storeLongList(w)
	access := repository.NewAccess(w.repo, fixedFleet{"a": {release}})
	for i := 0; b.Loop(); i++ {
		must(b, access.Check("a", blobs[i%len(blobs)].Path()))
	}
}
