package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"edged/fleet"
)

func TestBadReleasesAreRefusedWhileTheGoodOneServes(t *testing.T) {
	c := newController(t)
	b := newBoard(t, c, "pi-1")
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)
	load := b.startLoad()

	stillServes := func() {
		t.Helper()
		within(t, patience, "an answer from the good release", load.sees(served{"1", "rfb"}))
	}
	awaitRefusal := func(version, reason string) {
		t.Helper()
		within(t, patience, "a report that says "+reason, func() bool {
			updates := c.devices()[0].Updates
			return len(updates) == 1 && updates[0].Version == version && strings.Contains(updates[0].Reason, reason)
		})
		stillServes()
	}
	// tamperAfterPush holds the device still, so that it fetches only what has been tampered with.
	tamperAfterPush := func(release string, tamper func()) {
		must(t, b.Signal(syscall.SIGSTOP))
		c.ctl("push", release).want(0)
		tamper()
		must(t, b.Signal(syscall.SIGCONT))
	}

	// Models that do not load. The library signs what edgectl would not.
	client, err := fleet.NewClient(c.dir)
	must(t, err)
	for _, broken := range []struct {
		version, reason string
		exitCode        int
		change          func([]byte) []byte
	}{
		{"2", "truncated", 1, func(model []byte) []byte { return model[:len(model)/2] }},
		{"3", "Frob", 3, func(model []byte) []byte {
			return bytes.Replace(model, []byte("\x22\x04Relu"), []byte("\x22\x04Frob"), 1)
		}},
	} {
		release := ladder(t, broken.version, broken.change)
		before := c.files("targets/*/*")
		c.ctl("push", release, "--wait").want(broken.exitCode, "slim.onnx", broken.reason)
		if !slices.Equal(c.files("targets/*/*"), before) {
			t.Errorf("version %s was signed", broken.version)
		}
		if _, err := client.Push(t.Context(), release, fleet.PushOptions{NoLoad: true, NoSelfTest: true, Wait: true, Timeout: patience}); err == nil || !strings.Contains(err.Error(), broken.reason) {
			t.Errorf("the device's answer to version %s: %v", broken.version, err)
		}
		awaitRefusal(broken.version, broken.reason)
	}

	// A flipped byte, in each of the largest chunks.
	flipped := ladder(t, "4", nil)
	tamperAfterPush(flipped, func() {
		for _, path := range c.files("blobs/*/*") {
			if data := read(t, path); len(data) > 60_000 {
				data[1000] ^= 1
				write(t, path, data)
			}
		}
	})
	awaitRefusal("4", "does not match the signed hash")

	// The wrong key: first the operator's, then that of whoever rewrites the repository.
	other := newController(t)
	key := filepath.Join("operator", "targets.key")
	own := read(t, filepath.Join(c.dir, key))
	write(t, filepath.Join(c.dir, key), read(t, filepath.Join(other.dir, key)))
	c.ctl("push", ladder(t, "5", nil)).want(1, "is not this fleet's targets key")
	write(t, filepath.Join(c.dir, key), own)

	other.ctl("push", ladder(t, "5", nil)).want(0)
	metadata := filepath.Join("repository", "metadata")
	tamperAfterPush(ladder(t, "5", nil), func() {
		must(t, os.Rename(filepath.Join(c.dir, metadata), filepath.Join(c.dir, "saved")))
		must(t, os.CopyFS(filepath.Join(c.dir, metadata), os.DirFS(filepath.Join(other.dir, metadata))))
	})
	awaitRefusal("5", "signed with another key")

	c.stop()
	must(t, os.RemoveAll(filepath.Join(c.dir, metadata)))
	must(t, os.Rename(filepath.Join(c.dir, "saved"), filepath.Join(c.dir, metadata)))
	c.serve()
	c.ctl("push", ladder(t, "6", nil), "--wait", "--soak", "0").want(0)
	within(t, patience, "an answer from the next good release", load.sees(served{"6", "rfb"}))
}

func (c *controller) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.dir, "repository", pattern))
	must(c.t, err)
	return paths
}
