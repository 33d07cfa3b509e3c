package repository

import (
	"os"
	"path/filepath"
	"testing"

	"edged/ota"
	"edged/ota/internal/blob"
	"edged/ota/signing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASmallCacheKeepsOneReleaseAndAnswersForAll(t *testing.T) {
	dir := t.TempDir()
	keys := t.TempDir()
	must(t, Create(dir, keys, keys, ""))
	repository, err := Open(dir, keys)
	must(t, err)
	signer, err := signing.OpenSigner(keys, "")
	must(t, err)
	publish := func(version string) ota.Release {
		draft := signing.Draft{Dir: t.TempDir(), ModelTOML: []byte("name = 'm'\nversion = '" + version + "'\n[[variant]]\nfile = 'm.onnx'\n")}
		must(t, os.WriteFile(filepath.Join(draft.Dir, "m.onnx"), []byte(version), 0o600))
		release, err := signer.Publish(t.Context(), repository, draft, nil)
		must(t, err)
		return release
	}
	first := publish("1")
	second := publish("2")

	cache := newContents(repository)
	cache.limit = 1
	for _, release := range []ota.Release{first, second, first} {
		found, err := cache.hasBlob(release, blob.Sum([]byte("1")))
		if err != nil || found != (release == first) {
			t.Errorf("the first release's chunk is in %s: %t (%v)", release, found, err)
		}
	}
	if len(cache.sets) != 1 || cache.known != len(cache.sets[first]) {
		t.Errorf("the cache holds %d releases and counts %d blobs", len(cache.sets), cache.known)
	}
}
