package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func TestADeviceHandsBackTheKeysThatADiskSnapshotLacks(t *testing.T) {
	t.Parallel()
	c := initController(t) // a snapshot of the folder would not take PostgreSQL back
	c.serve()
	u := newUpdatee(t, c, "1h")
	u.boot()
	u.send(classifier(t, "1", 1000, ""))
	u.awaitUpdate("1", "serving")
	c.stop()
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	run(t, "cp", "-a", c.dir, snapshot).want(0)
	c.serve()
	for _, role := range []string{"online", "targets"} {
		c.ctl("keys", "rotate", role).want(0, "Take a new backup")
	}
	u.send(classifier(t, "2", 1000, ""))
	u.awaitUpdate("2", "serving")

	c.stop()
	must(t, os.RemoveAll(c.dir))
	must(t, os.Rename(snapshot, c.dir))
	rootKey := filepath.Join(t.TempDir(), "root.key")
	must(t, os.Rename(filepath.Join(c.dir, "operator", "root.key"), rootKey))
	c.serve()
	within(t, patience, "the device hands back its roots", func() bool {
		return strings.Contains(c.ctl("keys", "list", "--json").want(0), "devices hold a change of keys")
	})
	third := classifier(t, "3", 1000, "")
	c.ctl("push", third).want(1, "edgectl keys recover --key FILE")
	c.ctl("keys", "recover", "--key", rootKey).want(0)
	c.ctl("push", third, "--wait").want(0)
	u.awaitUpdate("3", "serving")

	repository := filepath.Join(c.dir, "repository")
	verified := run(t, testenv.Tool(t, "tuf/bin/python"), filepath.Join("testdata", "verify_tuf.py"),
		repository, filepath.Join(repository, "metadata", "1.root.json"), t.TempDir(), "m/3.json").want(0)
	if verified != "root 4 vouches for m 3" {
		t.Errorf("the Python client said %q", verified)
	}
}

func TestOnlyAControllerOnTheSameMachineGetsANewKeyUnasked(t *testing.T) {
	t.Parallel()
	c := initController(t) // a snapshot of the folder would not take PostgreSQL back
	c.serve()
	c.ctl("devices").want(0)
	c.stop()
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	run(t, "cp", "-a", c.dir, snapshot).want(0)
	c.serve()
	c.ctl("keys", "rotate", "online").want(0)
	laptop := filepath.Join(t.TempDir(), "laptop")
	c.ctl("keys", "export", laptop).want(0)

	c.stop()
	for _, name := range []string{"controller", "repository"} {
		must(t, os.RemoveAll(filepath.Join(c.dir, name)))
		must(t, os.Rename(filepath.Join(snapshot, name), filepath.Join(c.dir, name)))
	}
	c.serve()
	release := classifier(t, "1", 1000, "")
	run(t, filepath.Join(binDir, "edgectl"), "push", release, "--dir", laptop).want(1, "if you did restore it, run 'edgectl keys recover'")
	c.ctl("push", release).want(0, "take a new backup")
}
