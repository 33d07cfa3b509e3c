package agent

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/internal/backoff"
)

// torment keeps eight clients asking while it kills and freezes the worker and forces switches.
// Each client has its own number, and checks every answer against the variant that gave it.
func torment(t *testing.T, backend string, kills, freezes, switches int) {
	r := newRig(t)
	r.Backend = backend
	r.release("version = '1'", doubles, squares)
	r.start()
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var answers [2]atomic.Int64
	for c := range 8 {
		clients.Go(func() {
			for x := float32(c + 3); backoff.Sleep(ctx, time.Millisecond); {
				got, err := r.Infer(context.Background(), "m", []client.Tensor{{Name: "x", Datatype: "FP32", Shape: []int{1}, Data: testmodel.Vector(x).Data}})
				if err != nil || !bytes.Equal(got.Outputs[0].Data, testmodel.Vector(map[string]float32{"a": x + x, "b": x * x}[got.Variant]).Data) {
					t.Errorf("got %v, %v", got, err)
					return
				}
				answers[got.Variant[0]-'a'].Add(1)
			}
		})
	}
	faults := slices.Concat(slices.Repeat([]syscall.Signal{syscall.SIGKILL}, kills), slices.Repeat([]syscall.Signal{syscall.SIGSTOP}, freezes))
	done := 0
	for i := range switches {
		to := (i + 1) % 2
		if err := r.Pin(ctx, "m", string(rune('a'+to))); err != nil {
			t.Fatal(err)
		}
		before := answers[to].Load()
		for ; done < (i+1)*len(faults)/switches; done++ {
			s := r.await("a worker", func(s *client.Status) bool {
				return s.Ready && s.Models[0].WorkerRestarts == done && s.Models[0].WorkerPID > 0
			})
			if err := syscall.Kill(s.Models[0].WorkerPID, faults[done*7%len(faults)]); err != nil { // 7 shuffles them
				t.Fatal(err)
			}
		}
		r.await("answers from the pinned variant", func(*client.Status) bool { return answers[to].Load() > before+8 || t.Failed() })
	}
	s := r.await("the last worker", func(s *client.Status) bool { return s.Ready && s.Models[0].WorkerRestarts == len(faults) })
	if s.Models[0].Errors != 0 {
		t.Errorf("got %+v", s.Models[0])
	}
	t.Logf("%d kills, %d freezes and %d switches, with %d answers", kills, freezes, switches, answers[0].Load()+answers[1].Load())
}

func TestKillsAFreezeAndSwitchesLoseNoRequest(t *testing.T) {
	t.Parallel()
	torment(t, "cpu", 10, 1, 40)
}

func (r *rig) expectEvent(s *client.Status, want string) {
	r.t.Helper()
	if !slices.ContainsFunc(s.Events, func(e client.Event) bool { return strings.Contains(e.Message, want) }) {
		r.t.Errorf("no event says %q: %+v", want, s.Events)
	}
}

func TestAMissedBudgetALowBatteryAndLowMemoryEachStepDown(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		files    map[string]string
		reason   string
	}{
		"budget":  {settings: "latency_budget = '1us'", reason: "a cannot keep to the latency budget"},
		"battery": {files: map[string]string{"sys/class/power_supply/BAT0/status": "Discharging"}, reason: "the battery is low: 9%"},
		"memory":  {files: map[string]string{"proc/meminfo": "MemTotal: 2000000 kB\nMemAvailable: 20000 kB\n"}, reason: "memory is short, so a is not loaded"},
		"throttled": {files: map[string]string{"sys/devices/platform/soc/soc:firmware/get_throttled": "50005"},
			reason: "supply voltage is too low"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			write := func(files map[string]string) {
				for path, text := range files {
					testmodel.Write(t, filepath.Join(filepath.Dir(r.SysfsRoot), path), text)
				}
			}
			write(map[string]string{"sys/class/power_supply/BAT0/type": "Battery", "sys/class/power_supply/BAT0/capacity": "9",
				"proc/meminfo": "MemTotal: 2000000 kB\nMemAvailable: 1000000 kB\n", "sys/devices/platform/soc/soc:firmware/get_throttled": "0"})
			r.release("version = '1'\n"+c.settings, doubles, squares)
			r.start()
			r.awaitServing("1a")
			defer r.load(map[string]float32{"1a": 6, "1b": 9})()
			write(c.files)
			s := r.await(c.reason, func(s *client.Status) bool {
				return len(s.Events) > 0 && strings.Contains(s.Models[0].Reason, c.reason) && s.Models[0].Ladder[0].Loaded == (name != "memory")
			})
			r.expectEvent(s, "m serves b: ")
		})
	}
}

func TestStuckAndAbsentSensorsMoveNothingButTheRealOneDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for path, text := range map[string]string{"1/type": "PMIC-Die", "1/temp": "100000", "2/temp": "-256000", "3/temp": "100000",
		"0/temp": "-20000", "0/trip_point_0_type": "passive", "0/trip_point_0_temp": "20800"} {
		testmodel.Write(t, r.SysfsRoot+"/class/thermal/thermal_zone"+path, text)
	}
	if err := syscall.Mkfifo(r.SysfsRoot+"/class/thermal/thermal_zone2/type", 0o600); err != nil {
		t.Fatal(err)
	}
	r.release("version = '1'", doubles, squares)
	r.start()
	s := r.await("-20 °C", func(s *client.Status) bool { return s.TemperatureC != nil && *s.TemperatureC == -20 })
	if notes := strings.Join(s.Board.Notes, "\n"); !strings.Contains(notes, "20.8 °C") || !strings.Contains(notes, "stuck at 100 °C") {
		t.Errorf("got %s", notes)
	}
	r.awaitServing("1a")
	r.setTemperature("65000")
	r.awaitServing("1b")
}

func TestTheChainEndsInAnotherDeviceAndThenARefusal(t *testing.T) {
	t.Parallel()
	other := newRig(t)
	other.release("version = '2'", squares)
	other.start()
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: socketTransport(other.Socket),
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "edged" }})
	defer proxy.Close()

	r := newRig(t)
	testmodel.Write(t, r.ConfigFile, "fallback = {cache_mib = 1, remote = '"+proxy.URL+"'}")
	dir := r.release("version = '1'", doubles)
	r.start()
	ask := func(ctx context.Context, x float32) (*client.Inference, error) {
		return r.Infer(ctx, "m", []client.Tensor{{Name: "x", Datatype: "FP32", Shape: []int{1}, Data: testmodel.Vector(x).Data}})
	}
	expect := func(ctx context.Context, x, want float32, origin string) {
		t.Helper()
		if got, err := ask(ctx, x); err != nil || got.Version+got.Fallback != origin || !bytes.Equal(got.Outputs[0].Data, testmodel.Vector(want).Data) {
			t.Errorf("got %v, %v; want %g from %s", got, err, want, origin)
		}
	}
	expect(t.Context(), 3, 6, "1")
	expect(client.WithDeadline(t.Context(), time.Microsecond), 3, 6, "1cache")

	// No worker is started from files that have changed, and these cannot be loaded afresh.
	worker := r.awaitServing("1a").Models[0].WorkerPID
	testmodel.Write(t, dir+"/a.onnx", doubles[:20])
	if err := syscall.Kill(worker, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.await("health to tell the truth", func(s *client.Status) bool { return !s.Ready })
	expect(t.Context(), 4, 16, "2remote")
	expect(t.Context(), 3, 6, "1cache")
	r.expectEvent(r.awaitServing("1a"), "sending requests to "+proxy.URL)

	proxy.Close()
	var refusal *client.Error
	if _, err := ask(t.Context(), 4); !errors.As(err, &refusal) || refusal.StatusCode != http.StatusServiceUnavailable ||
		refusal.RetryAfter <= 0 || !strings.Contains(refusal.Message, "changed on disk") || !strings.Contains(refusal.Message, "the remote endpoint failed too") {
		t.Errorf("got %v", err)
	}
}

func socketTransport(socket string) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
}
