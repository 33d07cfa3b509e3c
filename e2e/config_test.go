package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADeviceWithATornConfigurationAnswersAndSaysSo(t *testing.T) {
	c := newController(t)
	b := newBoard(t, c, "pi-1")
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)
	file := filepath.Join(b.dir, "edged.toml")
	socket := filepath.Join(b.dir, "sock")
	edged := filepath.Join(binDir, "edged")
	status := func() string { return run(t, edged, "status", "--socket", socket).stdout }
	restartWith := func(content string, wants ...string) {
		t.Helper()
		b.kill()
		write(t, file, []byte(content))
		b.serve()
		within(t, patience, "an answer", func() bool {
			_, err := b.findFace()
			return err == nil
		})
		shown := status()
		for _, want := range wants {
			if !strings.Contains(shown, want) {
				t.Errorf("with %q the status lacks %q:\n%s", content, want, shown)
			}
		}
	}

	restartWith("", "limit 70 °C", "keeping the last good settings", "looks cut short")
	doctor := run(t, edged, "doctor", "--config", file, "--state-dir", b.state, "--socket", socket, "--sysfs-root", filepath.Join(b.dir, "sys")).want(1)
	if !strings.Contains(doctor, "FAIL  config        keeping the last good settings") {
		t.Errorf("the doctor says:\n%s", doctor)
	}

	must(t, os.Remove(filepath.Join(b.state, "last-good-config.json")))
	restartWith("[thermal]\nlimit_", "keeping the default settings", "line 2")
	write(t, file, []byte("[thermal]\nlimit_c = 65\n"))
	within(t, patience, "the mended file in force", func() bool {
		shown := status()
		return strings.Contains(shown, "limit 65 °C") && !strings.Contains(shown, "keeping the")
	})
	restartWith("\x00\x00\x00\x00", "limit 65 °C", "keeping the last good settings")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	restartWith("[api]\nlisten = '"+taken.Addr().String()+"'\n", "answering on the socket alone")
}
