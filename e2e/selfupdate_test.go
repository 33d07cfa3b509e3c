package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edged/client"
	"edged/internal/testenv"
)

// buildEdged builds a version of edged whose 'serve' first runs the Go statement fault, if there is one.
func buildEdged(t *testing.T, version, fault string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	program := filepath.Join(dir, "edged-"+version)
	flags = append([]string{"build", "-buildvcs=false", "-o", program,
		"-ldflags", "-s -w -X edged/internal/cli.Version=" + version + " -buildid=edged-version=" + version}, flags...)
	if fault != "" {
		write(t, filepath.Join(dir, "fault.go"), []byte(`package main; import ("os"; "syscall"); var _ syscall.Errno
			func init() { if len(os.Args) > 1 && os.Args[1] == "serve" { `+fault+` } }`))
		overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(testenv.Root(), "cmd/edged/fault.go"): filepath.Join(dir, "fault.go")}})
		must(t, err)
		write(t, filepath.Join(dir, "overlay.json"), overlay)
		flags = append(flags, "-overlay", filepath.Join(dir, "overlay.json"))
	}
	build := exec.Command("go", append(flags, "./cmd/edged")...)
	build.Dir, build.Env = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

func TestADeviceUpdatesItselfWithoutSystemd(t *testing.T) {
	t.Parallel()
	c := newController(t)
	state, dir := c.enroll("roof"), t.TempDir()
	write(t, filepath.Join(dir, "edged.toml"), []byte("self_update.soak = '0s'\ntelemetry.interval = '1s'"))
	flags := []string{"--state-dir", state, "--socket", filepath.Join(dir, "s"), "--config", filepath.Join(dir, "edged.toml"), "--sysfs-root", dir}
	runs := func(version string) {
		t.Helper()
		within(t, patience, "version "+version+" is connected", func() bool {
			s, err := client.New(filepath.Join(dir, "s")).Status(t.Context())
			return err == nil && s.Version == version && s.Fleet != nil && s.Fleet.Connected
		})
	}
	device := start(t, "edged", append([]string{"serve"}, flags...)...)
	runs("dev")
	within(t, patience, "the controller hears of it", func() bool { return c.devices()[0].Online })

	c.ctl("push", filepath.Join(binDir, "edged")).want(1, "VERSION=")
	c.ctl("push", filepath.Join(binDir, "edgectl")).want(1, "not the edged program")
	c.ctl("push", buildEdged(t, "2.0.0", ""), "--wait").want(0)
	runs("2.0.0")
	device.kill()
	write(t, filepath.Join(dir, "edged.toml"), []byte("self_update.so")) // a torn file stops neither the launcher nor the build
	start(t, "edged", append([]string{"serve"}, flags...)...)
	runs("2.0.0")

	report := run(t, filepath.Join(binDir, "edged"), append([]string{"doctor"}, flags...)...).stdout
	for _, want := range []string{"version 2.0.0 answers", "keeping the last good settings", "key and certificate match", "answers with this fleet's certificate", "a small model is right"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in\n%s", want, report)
		}
	}

	c.ctl("rollback", "--wait").want(0) // to the package, which no rollout knows
	runs("dev")
}
