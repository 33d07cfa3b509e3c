//go:build soak

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"edged/client"
	"edged/internal/testenv"
)

const firstRelease = "ccbdd8a"

// buildRelease builds a commit's programs as old-edged and old-edgectl.
func buildRelease(t *testing.T, commit string) {
	build := exec.Command("bash", "-ec", `set -o pipefail; git archive "$1" | tar -xC "$2"; cd "$2"
		for program in edged edgectl; do CGO_ENABLED=0 go build -buildvcs=false -o "$3/old-$program" ./cmd/$program; done`,
		"build", commit, t.TempDir(), binDir)
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// TestSoakUpgrade takes a fleet that an earlier release made through every mix of old and new programs.
func TestSoakUpgrade(t *testing.T) {
	buildRelease(t, cmp.Or(os.Getenv("FROM"), firstRelease))
	t.Setenv("EDGECTL_PASSPHRASE", "sesame")
	c := &controller{t: t, dir: t.TempDir()}
	oldCtl := func(args ...string) string {
		t.Helper()
		return run(t, filepath.Join(binDir, "old-edgectl"), append(args, "--dir", c.dir)...).want(0)
	}
	oldCtl("init", "--mqtt", testenv.FreeAddress(t), "--http", testenv.FreeAddress(t))
	serveOld := func() { c.daemon = start(t, "old-edgectl", "serve", "--dir", c.dir) }
	serveOld()
	token := oldCtl("token", "--uses", "3")

	var devices []*updatee
	join := func(program, name string) *updatee {
		dir, err := os.MkdirTemp("", "board") // a socket's path must be short
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		write(t, filepath.Join(dir, "edged.toml"), []byte("[telemetry]\ninterval = '1s'\n"))
		u := &updatee{Client: client.New(filepath.Join(dir, "sock")), t: t, dir: dir, state: t.TempDir(), ring: read(t, filepath.Join(testenv.Root(), "examples", "ring.png"))}
		run(t, filepath.Join(binDir, program), "enroll", "--token", token, "--name", name, "--state-dir", u.state).want(0)
		u.bootAs(program)
		devices = append(devices, u)
		return u
	}
	allServe := func(want string) {
		t.Helper()
		for _, u := range devices {
			within(t, patience, "an answer from "+want, func() bool { got, _ := u.ask(); return got == want })
		}
	}
	push := func(version string) []string {
		return []string{"push", classifier(t, version, 0, ""), "--all-at-once"}
	}
	upgraded := join("old-edged", "upgraded")
	join("old-edged", "left-alone")
	for _, version := range []string{"1", "2"} {
		oldCtl(push(version)...)
		allServe(version)
	}

	t.Log("a new device, with only what the old one stored")
	c.stop()
	upgraded.stop()
	upgraded.boot()
	allServe("2")

	t.Log("an old controller, with the old and the new operator's tool")
	serveOld()
	oldCtl(push("3")...)
	allServe("3")
	c.ctl(push("4")...).want(0)
	allServe("4")

	t.Log("a new controller, with the old one's folder, keys and token")
	c.stop()
	c.serve()
	c.ctl(push("5")...).want(0)
	allServe("5")
	c.ctl("rollback", "m").want(0)
	allServe("4")
	oldCtl(push("6")...)
	join("edged", "newcomer")
	allServe("6")
	for _, role := range []string{"root", "targets"} {
		c.ctl("keys", "rotate", role).want(0)
	}
	c.ctl(push("7")...).want(0)
	allServe("7")
}
