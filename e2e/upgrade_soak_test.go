//go:build soak

package e2e

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edged/client"
	"edged/internal/testenv"
)

const lastRelease = "dd0bd54"

// installOld makes a release's programs old-edged and old-edgectl. FROM names another commit, or a folder that has them built.
func installOld(t *testing.T) {
	from := cmp.Or(os.Getenv("FROM"), lastRelease)
	if !filepath.IsAbs(from) {
		from = buildCommit(t, from)
	}
	for _, program := range []string{"edged", "edgectl"} {
		must(t, os.WriteFile(filepath.Join(binDir, "old-"+program), read(t, filepath.Join(from, program)), 0o755))
	}
}

func buildCommit(t *testing.T, commit string) (dir string) {
	dir = t.TempDir()
	build := exec.Command("bash", "-ec", `set -o pipefail; git archive "$1" | tar -xC "$2"; cd "$2"
		CGO_ENABLED=0 go build -buildvcs=false -o "$3" ./cmd/edged ./cmd/edgectl`,
		"build", commit, t.TempDir(), dir)
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

// TestSoakUpgrade takes a fleet that an earlier release made through every mix of old and new programs.
func TestSoakUpgrade(t *testing.T) {
	installOld(t)
	t.Setenv("EDGECTL_PASSPHRASE", "sesame")
	c := &controller{t: t, dir: t.TempDir()}
	oldCtl := func(args ...string) string {
		t.Helper()
		return run(t, filepath.Join(binDir, "old-edgectl"), append(args, "--dir", c.dir)...).want(0)
	}
	oldCtl("init", "--mqtt", testenv.FreeAddress(t), "--http", testenv.FreeAddress(t))
	serveOld := func() { c.daemon = start(t, "old-edgectl", "serve", "--dir", c.dir) }
	serveOld()
	token := oldCtl("token", "--uses", "4")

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
			within(t, patience, "an answer from "+want, func() bool {
				answer, err := u.Predict(t.Context(), "m", u.ring)
				return err == nil && answer.Version == want && answer.Labels[0].Label == "ring"
			})
		}
	}
	push := func(version string) []string {
		return []string{"push", likeClassifier(t, version, 0), "--all-at-once"}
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
	join("edged", "early")
	allServe("4")
	c.ctl("set", "interval=2s", "--all-at-once", "--wait", "--soak", "0").want(0)
	c.wantEveryDeviceHeard("4", len(devices))

	t.Log("a new controller, with the old one's folder, keys and token")
	c.stop()
	c.serve()
	c.ctl(push("5")...).want(0)
	allServe("5")
	c.ctl("rollback", "m").want(0)
	allServe("4")
	oldCtl(push("6")...)
	join("old-edged", "late")
	allServe("6")
	for _, role := range []string{"root", "targets", "online"} {
		c.ctl("keys", "rotate", role).want(0)
	}
	c.ctl("push", likeClassifier(t, "7", 200_000), "--wait", "--soak", "0", "--gate", "answers=off").want(0) // in waves, of several chunks, and with any_answers
	allServe("7")
	c.ctl("unset", "interval", "--all-at-once", "--wait", "--soak", "0").want(0)
	c.wantEveryDeviceHeard("7", len(devices))
	oldCtl("devices")
	oldCtl("rollouts", "m")

	t.Log("each tool's bundle, on old and new devices")
	importEverywhere := func(file, version string) {
		for _, u := range devices {
			run(t, filepath.Join(binDir, "edged"), "import", file, "--socket", filepath.Join(u.dir, "sock")).want(0)
		}
		allServe(version)
	}
	file := filepath.Join(t.TempDir(), "m.edged")
	c.ctl("bundle", likeClassifier(t, "8", 0), "--out", file).want(0)
	importEverywhere(file, "8")
	oldCtl("bundle", likeClassifier(t, "9", 0), "--out", file)
	importEverywhere(file, "9")

	t.Log("an old device, with only what the new one stored")
	upgraded.stop()
	upgraded.bootAs("old-edged")
	allServe("9")
	c.ctl(push("10")...).want(0)
	allServe("10")
}

// likeClassifier has the same labels in every version. A device with callers halts a release that renames them, and the old tool cannot waive that.
func likeClassifier(t *testing.T, version string, weightBytes int64) string {
	dir := classifier(t, version, weightBytes, "")
	write(t, filepath.Join(dir, "labels.txt"), read(t, filepath.Join(filepath.Dir(testenv.SmallModel()), "labels.txt")))
	return dir
}

// wantEveryDeviceHeard waits until the controller has each device's report of a version, and a sample of it.
func (c *controller) wantEveryDeviceHeard(version string, count int) {
	c.t.Helper()
	within(c.t, patience, "reports of "+version, func() bool {
		serving := 0
		for _, d := range c.devices() {
			if d.Online && len(d.Models) == 1 && d.Models[0].Version == version && d.Models[0].LatencyP99Ms > 0 {
				serving++
			}
		}
		return serving == count
	})
	link, err := url.Parse(c.ctl("dashboard").want(0))
	must(c.t, err)
	token := strings.TrimSpace(string(read(c.t, filepath.Join(c.dir, "operator/api-token"))))
	for _, d := range c.devices() {
		within(c.t, patience, "a sample from "+d.Name, func() bool {
			samples := run(c.t, "curl", "--fail", "--silent", "--header", "Authorization: Bearer "+token,
				"http://"+link.Host+"/v1/devices/"+d.Name+"/samples").want(0)
			return strings.Contains(samples, `"name":"m","version":"`+version+`"`)
		})
	}
}

// TestSoakUpgradeThroughTheOldLauncher pushes today's edged to a device whose package stays that of an earlier release.
func TestSoakUpgradeThroughTheOldLauncher(t *testing.T) {
	installOld(t)
	c := newController(t)
	u := newUpdatee(t, c, "0s")
	write(t, filepath.Join(u.dir, "edged.toml"), []byte("self_update.soak = '0s'\ntelemetry.interval = '1s'\n"))
	runs := func(version string) {
		t.Helper()
		u.await("version "+version+" is connected", func(s *client.Status) bool { return s.Version == version && s.Fleet.Connected })
		within(t, patience, "an answer", func() bool {
			got, _ := u.ask()
			return got == "1"
		})
	}
	u.bootAs("old-edged")
	c.ctl("push", classifier(t, "1", 0, ""), "--wait").want(0)
	packaged := u.await("a status", func(*client.Status) bool { return true }).Version

	c.ctl("push", buildEdged(t, "99.0.0", ""), "--wait").want(0)
	runs("99.0.0")
	u.kill()
	u.bootAs("old-edged") // whose launcher reads the record that the new build wrote
	runs("99.0.0")
	c.ctl("rollback", "--wait").want(0)
	runs(packaged)
}
