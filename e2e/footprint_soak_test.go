//go:build soak

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/client"
	"edged/internal/testenv"
)

// processorTime adds up what the scheduler has given each thread.
func processorTime(t *testing.T, pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran time.Duration
		_, err := fmt.Sscan(string(read(t, thread)), &ran)
		must(t, err)
		total += ran
	}
	return total
}

// TestSoakIdleFootprint watches an enrolled device that serves a model, has a sensor, and feeds a watchdog as in its unit.
func TestSoakIdleFootprint(t *testing.T) {
	c := newController(t)
	state, dir := c.enroll("idle"), t.TempDir()
	write(t, filepath.Join(dir, "class/thermal/thermal_zone0/temp"), []byte("45000\n"))
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
	must(t, err)
	defer systemd.Close()
	go func() { _, _ = io.Copy(io.Discard, systemd) }()
	t.Setenv("NOTIFY_SOCKET", systemd.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "30000000")
	must(t, os.Rename(buildEdged(t, "1.0.0", ""), filepath.Join(binDir, "edged-packaged")))
	socket := filepath.Join(dir, "s")
	serve := func() daemon {
		return start(t, "edged-packaged", "serve", "--state-dir", state, "--socket", socket, "--config", os.DevNull, "--sysfs-root", dir)
	}
	first := serve()
	c.ctl("push", filepath.Dir(testenv.SmallModel()), "--wait", "--all-at-once").want(0)
	watchIdle(t, "after an update", first, client.New(socket))
	first.stop()

	began, app := time.Now(), client.New(socket)
	device := serve()
	for app.Live(t.Context()) != nil && time.Since(began) < patience {
		time.Sleep(time.Millisecond)
	}
	t.Logf("the socket answered %s after the start", time.Since(began).Round(time.Millisecond))
	within(t, patience, "it is online", func() bool { return c.devices()[0].Online })
	watchIdle(t, "after a start", device, app)
}

func watchIdle(t *testing.T, when string, device daemon, app *client.Client) {
	const watched = 2 * time.Minute
	_, err := app.Predict(t.Context(), "shapes", read(t, filepath.Join(testenv.Root(), "examples/ring.png")))
	must(t, err)
	before, mostKiB := processorTime(t, device.Pid), 0
	for range watched / time.Second {
		time.Sleep(time.Second)
		var kiB int
		_, resident, _ := strings.Cut(string(read(t, fmt.Sprintf("/proc/%d/status", device.Pid))), "VmRSS:")
		_, err := fmt.Sscan(resident, &kiB)
		must(t, err)
		mostKiB = max(mostKiB, kiB)
	}
	percent := 100 * float64(processorTime(t, device.Pid)-before) / float64(watched)
	t.Logf("idle for %s %s: at most %.1f MiB resident, and %.2f%% of a core", watched, when, float64(mostKiB)/1024, percent)
	if mostKiB > 30<<10 || percent >= 0.5 {
		t.Error("that is over 30 MiB, or 0.5%")
	}
}
