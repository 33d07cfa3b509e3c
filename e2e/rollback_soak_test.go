//go:build soak

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edged/client"
)

// TestSoakBadBuildsAreRolledBack has a shell loop in place of systemd, so no watchdog helps.
func TestSoakBadBuildsAreRolledBack(t *testing.T) {
	c := newController(t)
	state, dir := c.enroll("roof"), t.TempDir()
	write(t, filepath.Join(dir, "edged.toml"), []byte("[self_update]\nsoak = '0s'\ndeadline = '10s'"))
	loop := exec.Command("sh", "-c", `while :; do "$@"; sleep 0.2; done`, "loop", filepath.Join(binDir, "edged"), "serve",
		"--state-dir", state, "--socket", filepath.Join(dir, "s"), "--config", filepath.Join(dir, "edged.toml"), "--sysfs-root", dir)
	loop.Stderr, loop.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true}
	must(t, loop.Start())
	defer func() {
		_ = syscall.Kill(-loop.Process.Pid, syscall.SIGKILL)
		_ = loop.Wait()
	}()
	within(t, patience, "it is online", func() bool { return c.devices()[0].Online })
	c.ctl("push", buildEdged(t, "2.0.0", ""), "--wait").want(0)

	for _, bad := range []struct{ version, fault, reason string }{
		{"2.1.0", `panic("broken")`, "crashed or froze 3 times"},
		{"2.2.0", `syscall.Kill(os.Getpid(), syscall.SIGSTOP)`, "it hung"},
		{"2.3.0", `os.Args = append(os.Args, "--backend=absent")`, "crashed or froze 3 times"},
	} {
		c.ctl("push", buildEdged(t, bad.version, bad.fault), "--wait").want(1, "edged "+bad.version+" was rolled back", bad.reason)
		within(t, patience, "2.0.0 runs, and says why", func() bool {
			s, err := client.New(filepath.Join(dir, "s")).Status(t.Context())
			return err == nil && s.Version == "2.0.0" && strings.Contains(strings.Join(s.Problems, ""), bad.version)
		})
		t.Log(c.ctl("devices").want(0), "\n", c.ctl("rollouts").want(0))
	}
}
