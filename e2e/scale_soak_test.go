//go:build soak

package e2e

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	_ "modernc.org/sqlite" // registers the driver

	"edged/internal/testenv"
)

// procFigure reads a number from a file such as /proc/PID/status.
func procFigure(t *testing.T, d daemon, file, name string) float64 {
	value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindStringSubmatch(string(read(t, fmt.Sprintf("/proc/%d/%s", d.Pid, file))))[1], 64)
	must(t, err)
	return value
}

func processorSeconds(t *testing.T, d daemon) (seconds float64) {
	const ticksPerSecond = 100
	for _, field := range strings.Fields(string(read(t, fmt.Sprintf("/proc/%d/stat", d.Pid))))[13:15] {
		ticks, err := strconv.ParseFloat(field, 64)
		must(t, err)
		seconds += ticks / ticksPerSecond
	}
	return seconds
}

// megabyteRelease pads a small model with a doc_string that neither compresses nor repeats.
func megabyteRelease(t *testing.T, version string) string {
	const docString = 6
	dir, model := t.TempDir(), read(t, testenv.SmallModel())
	padding := make([]byte, 1_000_000-len(model))
	var seed [32]byte
	copy(seed[:], version)
	_, _ = rand.NewChaCha8(seed).Read(padding)
	write(t, filepath.Join(dir, "m.onnx"), protowire.AppendBytes(protowire.AppendTag(model, docString, protowire.BytesType), padding))
	write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil, "name = 'shapes'\nversion = %q\n[[variant]]\nfile = 'm.onnx'\n", version))
	return dir
}

func tinyRelease(t *testing.T) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "m.onnx"), read(t, testenv.SmallModel()))
	write(t, filepath.Join(dir, "model.toml"), []byte("name = 'shapes'\nversion = 'tiny'\n[[variant]]\nfile = 'm.onnx'\n"))
	return dir
}

// TestBenchFleet measures a controller under DEVICES modelled devices, whose files go under DEVICE_DIR, for a steady WINDOW.
// It fails only on a lost or doubled sample: the times and sizes are for reading.
func TestBenchFleet(t *testing.T) {
	devices, err := strconv.Atoi(cmp.Or(os.Getenv("DEVICES"), "1000"))
	must(t, err)
	window, err := time.ParseDuration(cmp.Or(os.Getenv("WINDOW"), "1m"))
	must(t, err)
	const giveUp = 10 * time.Minute
	alsoBuild(t, "./fleet-sim", "fleet-sim")
	c := newController(t)
	say := func(format string, args ...any) { t.Logf("RESULT "+format, args...) }
	var simulator daemon
	timed := func(what string, work func()) {
		began, controller, devices := time.Now(), processorSeconds(t, c.daemon), processorSeconds(t, simulator)
		work()
		say("%s: %.1f s, with %.1f processor-seconds in the controller and %.1f in the simulator", what, time.Since(began).Seconds(),
			processorSeconds(t, c.daemon)-controller, processorSeconds(t, simulator)-devices)
	}
	awaitServing := func(version string, count int) {
		within(t, giveUp, "the release on every target", func() bool {
			time.Sleep(time.Duration(devices) * 200 * time.Microsecond)
			return c.metric(fmt.Sprintf(`edged_fleet_model_devices{model="shapes",version=%q}`, version)) == float64(count)
		})
	}
	c.ctl("push", tinyRelease(t), "--all-at-once", "--soak", "0").want(0)
	t.Setenv("TMPDIR", cmp.Or(os.Getenv("DEVICE_DIR"), os.TempDir()))
	simulator = c.simulate(devices)
	timed(fmt.Sprint("enrol ", devices, " devices and give each a 13 kB release"), func() {
		awaitServing("tiny", devices)
		c.awaitOnline(devices, giveUp)
	})

	time.Sleep(10 * time.Second) // for every device to report from its new release
	figures := func() []float64 {
		return []float64{c.metric(storedSamples), processorSeconds(t, c.daemon), processorSeconds(t, simulator), procFigure(t, c.daemon, "io", "write_bytes"),
			procFigure(t, simulator, "io", "wchar"), procFigure(t, simulator, "io", "rchar")}
	}
	before := figures()
	time.Sleep(window)
	after := figures()
	rate := func(i int) float64 { return (after[i] - before[i]) / window.Seconds() }
	say("steady: %.0f samples/s; controller and broker %.2f cores, %.0f MiB, writing %.2f MB/s; simulator %.2f cores, %.0f MiB",
		rate(0), rate(1), procFigure(t, c.daemon, "status", "VmRSS")/1024, rate(3)/1e6, rate(2), procFigure(t, simulator, "status", "VmRSS")/1024)
	say("each device sends %.0f and receives %.0f bytes/s, with TLS", rate(4)/float64(devices), rate(5)/float64(devices))
	for _, path := range []string{"/", "/?q=jetson+7&sort=temperature", "/devices/" + c.devices()[0].ID, "/rollouts/1"} {
		var took []time.Duration
		for range 11 {
			began := time.Now()
			if len(c.get(path)) == 0 {
				t.Fatalf("%s is not served", path)
			}
			took = append(took, time.Since(began).Round(time.Millisecond))
		}
		slices.Sort(took)
		say("page %s: median %s, slowest %s", path, took[len(took)/2], took[len(took)-1])
	}
	browser := openBrowser(t, c)
	say("the fleet page in Chromium, to its load event: %v", []time.Duration{browser.loadTime("/"), browser.loadTime("/"), browser.loadTime("/")})
	browser.close()

	where, targets := "name=*", devices
	if devices == 10_000 {
		where, targets = "name=*0", 1000
	}
	timed(fmt.Sprint("a 1 MB release to ", targets, " devices, in waves without a soak"), func() {
		c.ctl("push", megabyteRelease(t, "big"), "--where", where, "--soak", "0").want(0)
		awaitServing("big", targets)
	})
	say("the controller's peak memory until then: %.0f MiB", procFigure(t, c.daemon, "status", "VmHWM")/1024)
	c.kill()
	c.serve()
	timed("all online again after kill -9", func() { c.awaitOnline(devices, giveUp) })
	timed("and their spools drained", func() {
		time.Sleep(10 * time.Second) // for reports that are newer than the reconnect
		within(t, giveUp, "the spools drained", func() bool {
			time.Sleep(time.Second)
			return c.metric("edged_fleet_spool_waiting_samples") <= 1.2*float64(devices) // each report counts the sample that goes with it
		})
	})
	say("its peak memory since: %.0f MiB", procFigure(t, c.daemon, "status", "VmHWM")/1024)
	dropped := c.metric("edged_fleet_spool_dropped_samples")
	c.stop()
	simulator.kill()
	left, err := filepath.Glob(filepath.Join(os.TempDir(), "fleet-sim-*", c.prefix(t)+"*"))
	if must(t, err); len(left) > 0 {
		must(t, os.RemoveAll(filepath.Dir(left[0])))
	}

	var numbered, stored, runs, bytes int64
	must(t, c.database(t).QueryRow(`SELECT sum(through), count(*), (SELECT count(*) FROM points), (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size)
		- (SELECT sum(length(last_status)) FROM devices) FROM cursors`).Scan(&numbered, &runs, &stored, &bytes))
	say("%d devices numbered %d samples, of which %d are stored, at about %d bytes each, and %.0f were dropped", runs, numbered, stored, bytes/stored, dropped)
	if numbered != stored || dropped != 0 || runs != int64(devices) {
		t.Error("samples were lost or doubled")
	}
}

func (c *controller) database(t *testing.T) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(c.dir, "controller/fleet.db"))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// prefix is what the names of one simulation's devices start with.
func (c *controller) prefix(t *testing.T) (prefix string) {
	must(t, c.database(t).QueryRow("SELECT substr(min(name), 1, 9) FROM devices").Scan(&prefix))
	return prefix
}
