package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edged/fleet"
	"edged/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// purge runs the package's script on dir. Commands that would change the machine only print their arguments.
func purge(t *testing.T, dir string) string {
	script, err := os.ReadFile(filepath.Join(testenv.Root(), "packaging/deb/edgectl/postrm"))
	must(t, err)
	tools := t.TempDir()
	for _, tool := range []string{"deb-systemd-helper", "deluser", "delgroup", "systemctl", "chown"} {
		must(t, os.WriteFile(filepath.Join(tools, tool), []byte("#!/bin/sh\necho "+tool+" \"$@\"\n"), 0o700))
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(string(script), "/var/lib/edgectl", dir), "postrm", "purge")
	cmd.Env = []string{"PATH=" + tools + ":/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	must(t, err)
	return string(out)
}

func TestPurgingThePackageKeepsAFleet(t *testing.T) {
	dir := t.TempDir()
	must(t, fleet.Init(dir, fleet.InitOptions{}))
	before := t.TempDir()
	must(t, os.CopyFS(before, os.DirFS(dir)))
	out := purge(t, dir)
	if !strings.Contains(out, "Kept "+dir) || !strings.Contains(out, "chown -hR 0:0 "+dir) {
		t.Errorf("it said %q", out)
	}
	must(t, exec.CommandContext(t.Context(), "diff", "-r", before, dir).Run())

	empty := t.TempDir()
	out = purge(t, empty)
	_, err := os.Stat(empty)
	if out != "" || err == nil {
		t.Errorf("with no fleet it said %q, and the folder gave %v", out, err)
	}
}
