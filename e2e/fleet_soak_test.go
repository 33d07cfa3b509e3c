//go:build soak

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/pki"
	"edged/internal/testenv"
	"edged/telemetry/spool"
)

// alsoBuild puts one more program beside edged and edgectl.
func alsoBuild(t *testing.T, pkg, name string) string {
	path := filepath.Join(binDir, name)
	if _, err := os.Stat(path); err != nil {
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path, pkg)
		build.Dir, build.Env, build.Stderr = testenv.Root(), append(os.Environ(), "CGO_ENABLED=0"), t.Output()
		must(t, build.Run())
	}
	return path
}

func (c *controller) simulate(devices int, args ...string) daemon {
	alsoBuild(c.t, "./fleet-sim", "fleet-sim")
	n := strconv.Itoa(devices)
	return start(c.t, "fleet-sim", append([]string{"join", "--modelled", "--token", c.ctl("token", "--uses", n).want(0), "--devices", n}, args...)...)
}

// get returns nothing if the controller does not answer.
func (c *controller) get(path string) []byte {
	authority, err := pki.LoadCertificate(filepath.Join(c.dir, "ca.crt"))
	must(c.t, err)
	req, err := http.NewRequest(http.MethodGet, "https://"+c.address()+path, nil)
	must(c.t, err)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(read(c.t, filepath.Join(c.dir, "operator/api-token")))))
	resp, err := (&http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: pki.Pool(authority)}}}).Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	return body
}

// metric is -1 if the controller does not show it.
func (c *controller) metric(series string) float64 {
	for line := range strings.Lines(string(c.get("/metrics"))) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			must(c.t, err)
			return value
		}
	}
	return -1
}

const (
	onlineDevices = `edged_fleet_devices{state="online"}`
	storedSamples = `edged_fleet_samples_total{outcome="stored"}`
)

func (c *controller) awaitOnline(devices int, limit time.Duration) {
	c.t.Helper()
	within(c.t, limit, fmt.Sprint(devices, " devices online"), func() bool {
		time.Sleep(time.Duration(devices) * 200 * time.Microsecond)
		return c.metric(onlineDevices) == float64(devices)
	})
}

type rolloutListing struct {
	ID            int
	State, Reason string
	Wave          int
	Done          bool
	Counts        struct{ Serving, Targets int }
}

func (c *controller) rollout(model string) (r rolloutListing) {
	must(c.t, json.Unmarshal([]byte(c.ctl("rollouts", model, "--json").want(0)), &r))
	return r
}

// shapes writes the demo's release under another version.
func shapes(t *testing.T, version string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(testenv.SmallModel()))))
	path := filepath.Join(dir, "model.toml")
	write(t, path, regexp.MustCompile(`(?m)^version.*`).ReplaceAll(read(t, path), fmt.Appendf(nil, "version = %q", version)))
	return dir
}

func (c *controller) serving(version string) (devices int) {
	for _, d := range c.devices() {
		if d.Online && len(d.Models) == 1 && d.Models[0].Version == version {
			devices++
		}
	}
	return devices
}

func TestFleetGatesHaltHarmfulReleasesOverRealMQTT(t *testing.T) {
	const devices = 16
	alsoBuild(t, "./fleet-sim", "fleet-sim")
	for fault, reason := range map[string]string{"slower=40%": "latency rose", "crash": "worker crashes rose", "hotter=15": "temperature rose", "silent": "went silent"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			c := newController(t)
			c.simulate(devices, "--interval", "2s", "--fault", fault+",version=2")
			c.awaitOnline(devices, patience)
			c.ctl("push", shapes(t, "1"), "--wait", "--soak", "0").want(0)
			within(t, 2*patience, "a minute of figures to compare with", func() bool {
				time.Sleep(time.Second)
				return c.metric(storedSamples) > 35*devices
			})
			c.ctl("push", shapes(t, "2"), "--wait", "--soak", "1m", "--waves", "4", "--gate", "silence=10s").want(1, "halted in wave 1", reason)
			t.Log(c.rollout("shapes").Reason)
			within(t, patience, "the canaries back on version 1", func() bool { return c.serving("2") == 0 })
		})
	}
}

func TestFleetDrainsADayWhileBothEndsAreKilledAndAReleaseArrives(t *testing.T) {
	const day, marker = 8640, 7 // the span by which these samples are known
	c := newController(t)
	b := newBoard(t, c, "pi-1")
	c.awaitOnline(1, patience)
	b.stop()
	backlog, err := spool.Open(filepath.Join(b.state, "spool"), spool.DefaultLimit)
	must(t, err)
	for n := range uint64(day) {
		must(t, backlog.Add(protocol.Sample{SpanMs: marker, MemoryUsedBytes: n, Events: []protocol.Event{{Text: strings.Repeat("x", 300)}}}))
	}
	stored := func() (marks []uint64) {
		var samples []protocol.Sample
		_ = json.Unmarshal(c.get("/v1/devices/pi-1/samples"), &samples) // none while the controller is down
		for _, s := range samples {
			if s.SpanMs == marker {
				marks = append(marks, s.MemoryUsedBytes)
			}
		}
		return slices.Sorted(slices.Values(marks))
	}
	b.serve()
	for _, share := range []int{day / 8, day / 3} {
		within(t, patience, "part of the backlog", func() bool { return len(stored()) > share })
		if len(stored()) == day {
			t.Fatal("the drain was over before the kill")
		}
		c.kill()
		b.kill()
		c.serve()
		b.serve()
	}
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)
	within(t, patience, "the whole backlog", func() bool { return len(stored()) >= day })
	for i, mark := range stored() {
		if mark != uint64(i) {
			t.Fatalf("sample %d is lost or doubled", i)
		}
	}
}

func TestFleetFinishesARolloutAfterLosingAControllerAndANATSNode(t *testing.T) {
	const devices = 30
	first, second := initController(t), &controller{t: t, dir: t.TempDir()}
	otherAddress := testenv.FreeAddress(t)
	first.configure(fmt.Sprintf("database = %q\ncontrollers = [%q, %q]\n", testenv.Postgres(t), first.address(), otherAddress))
	var ports []string
	for node := range 3 {
		ports = append(ports, testenv.FreeAddress(t))
		first.configure(fmt.Sprintf("[[broker]]\nmqtt = %q\nnats = %q\nroute = %q\n", testenv.FreeAddress(t), ports[node], testenv.FreeAddress(t)))
	}
	out, natsServer := t.TempDir(), alsoBuild(t, "github.com/nats-io/nats-server/v2", "nats-server")
	first.ctl("broker", "config", out).want(0)
	var killNode []func()
	for node, port := range ports {
		killNode = append(killNode, startBroker(t, port, natsServer, "-c", fmt.Sprintf("%s/broker-%d/nats.conf", out, node+1)))
	}
	must(t, os.CopyFS(second.dir, os.DirFS(first.dir)))
	settings := filepath.Join(second.dir, "fleet.toml")
	write(t, settings, []byte(strings.Replace(string(read(t, settings)), first.address(), otherAddress, 1)))
	first.serve()
	first.devices()
	second.serve()
	within(t, patience, "the second controller standing by", func() bool { return second.metric("edged_controller_leader") == 0 })

	second.simulate(devices, "--interval", "1s")
	first.awaitOnline(devices, 2*patience)
	second.ctl("push", shapes(t, "1"), "--wait", "--soak", "0").want(0)
	first.ctl("push", shapes(t, "2"), "--waves", "3,50%", "--soak", "10s", "--gate", "latency=100%").want(0)
	within(t, patience, "the second wave", func() bool { return second.rollout("shapes").Wave == 2 })
	first.kill()
	killNode[0]()
	killed := time.Now()
	if r := first.rollout("shapes"); r.Done || r.Counts.Serving == devices { // edgectl finds the other controller
		t.Fatalf("the rollout was over before the kill: %+v", r)
	}
	t.Logf("the second controller answered after %.1f s", time.Since(killed).Seconds())
	within(t, 3*patience, "the rollout's end", func() bool {
		r := second.rollout("shapes")
		if r.State == "halted" {
			t.Fatal(r.Reason)
		}
		return r.Done && second.serving("2") == devices
	})
	t.Logf("the rollout was done %.0f s after the kill", time.Since(killed).Seconds())

	var a mosquitto
	var name string
	b := second.mosquitto("b")
	within(t, patience, "a node that is up", func() bool {
		name += "a" // each enrolment lists another node first
		a = second.mosquitto(name)
		return a.publish(a.id, "edged/up/"+a.id+"/status", status("41")).code == 0
	})
	a.publish(b.id, "edged/up/"+b.id+"/status", status("99")).want(5, "not authorised")
	run(t, "mosquitto_sub", a.as(a.id, "-W", "5", "-t", "edged/down/"+b.id+"/+")...).want(0, "All subscription requests were denied")
	await := a.listen("edged/down/" + a.id + "/+")
	second.ctl("remove", name).want(0)
	await("received CONNACK (5)")
}
