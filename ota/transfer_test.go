package ota_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/signing"
)

// counting returns a source, and the bytes that it has given.
func (w *world) counting() (ota.Source, *atomic.Int64) {
	fetched := new(atomic.Int64)
	return func(_ context.Context, path string, _ int64) ([]byte, error) {
		data, err := fs.ReadFile(w.repo, path)
		fetched.Add(int64(len(data)))
		return data, err
	}, fetched
}

func TestChunksOfHeldReleasesAreNotFetchedAgain(t *testing.T) {
	w, model := newWorld(t), noise(3<<20)
	first := w.publish("1", model)
	must(t, w.stage(first))
	// A power cut may lose the chunk lists, and a card may garble a chunk.
	must(t, os.RemoveAll(filepath.Join(filepath.Dir(w.store.Dir(first)), "lists")))
	damaged := slices.Clone(model)
	damaged[2<<20] ^= 1
	must(t, os.WriteFile(filepath.Join(w.store.Dir(first), "m.onnx"), damaged, 0o644))

	for _, version := range []string{"2", "3"} {
		model = slices.Insert(model, 1<<20, []byte(version)...)
		r := w.publish(version, model)
		source, fetched := w.counting()
		must(t, w.store.Stage(t.Context(), source, r))
		if fetched.Load() > 3*blob.MaxChunk {
			t.Errorf("one inserted byte cost %d", fetched.Load())
		}
		w.wantStaged(r, model)
	}
}

func TestBlobsTravelCompressed(t *testing.T) {
	w, model := newWorld(t), make([]byte, 1000)
	w.publish("1", model)
	stored, err := fs.ReadFile(w.repo, blob.Sum(model).Path())
	if err != nil || len(stored) > 50 {
		t.Errorf("got %d bytes (%v)", len(stored), err)
	}
}

func TestAMirrorSparesTheControllerAndCannotHarm(t *testing.T) {
	w, model := newWorld(t), noise(1<<20)
	r := w.publish("1", model)
	for name, mirror := range map[string]ota.Source{
		"good":  w.source,
		"lying": w.tampered("blobs", func(data []byte) []byte { return append(data[:len(data)-1], 'x', 'y') }),
		"empty": w.tampered("blobs", func([]byte) []byte { return nil }),
	} {
		must(t, w.store.Collect(nil))
		source, fetched := w.counting()
		must(t, w.store.StageWith(t.Context(), source, r, ota.StageOptions{Mirror: mirror}))
		if spared := fetched.Load() < 10_000; spared != (name == "good") {
			t.Errorf("with a %s mirror, the controller sent %d bytes", name, fetched.Load())
		}
		must(t, w.store.Verify(r))
	}
}

func TestOnlyVariantsThatFitAreFetched(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	for file, content := range map[string][]byte{"big.onnx": []byte("\x0a\x08location\x12\x05w.bin"), "w.bin": noise(900_000), "small.onnx": noise(1000)} {
		must(t, os.WriteFile(filepath.Join(dir, file), content, 0o644))
	}
	r, err := w.signer.Publish(t.Context(), w.repo, signing.Draft{Dir: dir, Extra: []string{"w.bin"}, MemoryBytes: map[string]int64{"small": 5000},
		ModelTOML: []byte("name='m'\nversion='1'\n[[variant]]\nfile='big.onnx'\n[[variant]]\nfile='small.onnx'")}, nil)
	must(t, err)
	source, fetched := w.counting()
	if err := w.store.StageWith(t.Context(), source, r, ota.StageOptions{MemoryBytes: 4999}); !errors.Is(err, syscall.ENOMEM) {
		t.Errorf("with room for none: %v", err)
	}
	var done, total int64
	must(t, w.store.StageWith(t.Context(), source, r, ota.StageOptions{MemoryBytes: 500_000, Progress: func(d, t int64) { done, total = d, t }}))
	must(t, w.store.Commit(r))
	without, reason := w.store.Without(r)
	good, err := w.store.Installed()
	if err != nil || len(good) != 1 || !slices.Equal(without, []string{"big"}) || !strings.Contains(reason, "KiB, and the device has 488 KiB") {
		t.Errorf("installed %v without %q, because %q: %v", good, without, reason, err)
	}
	if fetched.Load() > 10_000 || done != total || total < 1000 || total > 1100 {
		t.Errorf("fetched %d bytes, and reported %d of %d", fetched.Load(), done, total)
	}
}

func TestAVariantOfSeveralFilesIsFetchedWholeOrNotAtAll(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	for file, content := range map[string][]byte{"a": noise(1000), "small": noise(2000), "big": []byte("\x0a\x08location\x12\x05w.bin"), "w.bin": noise(900_000)} {
		must(t, os.WriteFile(filepath.Join(dir, file), content, 0o644))
	}
	r, err := w.signer.Publish(t.Context(), w.repo, signing.Draft{Dir: dir, Extra: []string{"w.bin"},
		SelfTests: map[string][]byte{"a": []byte("1"), "small": []byte("2")},
		ModelTOML: []byte("name='m'\nversion='1'\nvariant=[{name='l', files={x='a', y='big'}}, {name='s', files={x='a', y='small'}}]")}, nil)
	must(t, err)
	source, _ := w.counting()
	must(t, w.store.StageWith(t.Context(), source, r, ota.StageOptions{MemoryBytes: 500_000}))
	held, err := filepath.Glob(filepath.Join(w.store.Dir(r), "*"))
	for i := range held {
		held[i] = filepath.Base(held[i])
	}
	without, _ := w.store.Without(r)
	if err != nil || !slices.Equal(held, []string{"a", "model.toml", "small"}) || !slices.Equal(without, []string{"l"}) {
		t.Errorf("holds %q, without %q: %v", held, without, err)
	}
	for file, want := range map[string]string{"a": "1", "small": "2", "big": ""} {
		if got := w.store.SelfTest(r, file); string(got) != want {
			t.Errorf("the self-test of %s is %q", file, got)
		}
	}
}

func TestAReleasesTaskIsKnownOnlyFromItsManifestOrItsPush(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), noise(10), 0o644))
	for name, c := range map[string]struct{ key, found, want string }{
		"given": {"task='chat'", "", "chat"}, "settled": {"", "chat", "chat"}, "unknown": {"", "", ""},
	} {
		text := c.key + "\nname='" + name + "'\nversion='1'\nvariant.file='a'"
		_, err := w.signer.Publish(t.Context(), w.repo, signing.Draft{Dir: dir, ModelTOML: []byte(text), Task: c.found}, nil)
		must(t, err)
		published, err := w.repo.Published(name)
		must(t, err)
		if got := w.repo.Task(published[0]); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestFreeSpaceDecidesBeforeAnyChunkIsFetched(t *testing.T) {
	x := index.Index{Files: []index.File{{Path: "model.toml", Size: 1}, {Path: "a", Size: 100}, {Path: "b", Size: 10}, {Path: "shared", Size: 5}}}
	annex := index.Annex{Variants: []index.Variant{{Name: "a", Files: []string{"a", "shared"}}, {Name: "b", Files: []string{"b", "shared"}}}}
	for disk, want := range map[int64]int64{116: 116, 115: 16, 16: 16} {
		if plan, err := download.Choose(x, annex, download.Room{Disk: disk}); err != nil || plan.Size(x) != want {
			t.Errorf("with %d free, %+v: %v", disk, plan, err)
		}
	}
	for disk, annex := range map[int64]index.Annex{15: annex, 115: {}} {
		if _, err := download.Choose(x, annex, download.Room{Disk: disk}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("with %d free: %v", disk, err)
		}
	}
}

func TestExamplesReachADeviceThoughTheReleaseWasFirstPushedWithout(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), noise(10), 0o644))
	source, _ := w.counting()
	for _, c := range []struct{ pushed, want string }{{"", ""}, {"1", "1"}, {"", "1"}, {"2", "2"}} {
		draft := signing.Draft{Dir: dir, ModelTOML: []byte("name='m'\nversion='1'\nvariant.file='a'")}
		if c.pushed != "" {
			draft.SelfTests = map[string][]byte{"model.toml": []byte(c.pushed)}
		}
		r, err := w.signer.Publish(t.Context(), w.repo, draft, nil)
		must(t, err)
		must(t, w.store.StageWith(t.Context(), source, r, ota.StageOptions{}))
		if got := w.store.SelfTest(r, "model.toml"); string(got) != c.want {
			t.Errorf("after a push with %q, the examples are %q", c.pushed, got)
		}
	}
}
