package agent

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/internal/backoff"
	"edged/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "worker" {
		if Work(context.Background()) != nil {
			os.Exit(1)
		}
		return
	}
	if len(os.Args) == 4 && os.Args[1] == "serve" {
		if err := serveApart(os.Args[2], os.Args[3]); err != nil {
			panic(err)
		}
		return
	}
	testenv.RunWithoutLeaks(m)
}

var doubles, squares = testmodel.Binary("Add", 1), testmodel.Binary("Mul", 1)

// rig is a daemon with real workers, on a sysfs tree of one zone.
type rig struct {
	Options
	*client.Client
	t    *testing.T
	stop func() error
}

func newRig(t *testing.T) *rig {
	dir, err := os.MkdirTemp("", "edged") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r := &rig{t: t, Client: client.New(dir + "/s"), Options: Options{
		ConfigFile: testmodel.Write(t, dir+"/edged.toml", "thermal.limit_c = 60"), StateDir: dir + "/state",
		Socket: dir + "/s", Backend: "cpu", SysfsRoot: dir + "/sys", ModelsDir: t.TempDir(),
		WorkerArgs: []string{"worker"}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
	r.setTemperature("40000")
	return r
}

func (r *rig) setTemperature(millidegrees string) {
	testmodel.Write(r.t, r.SysfsRoot+"/class/thermal/thermal_zone0/temp", millidegrees)
}

func (r *rig) release(settings string, models ...string) string {
	return testmodel.Release(r.t, filepath.Join(r.ModelsDir, "m"), settings, models...)
}

func (r *rig) start() {
	r.launch()
	r.await("start-up", func(s *client.Status) bool { return s.Ready })
}

// launch does not wait for the daemon to be ready.
func (r *rig) launch() {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	go func() { done <- Serve(ctx, r.Options) }()
	r.stop = sync.OnceValue(func() error { cancel(); return <-done })
	r.t.Cleanup(func() {
		if err := r.stop(); err != nil {
			r.t.Error(err)
		}
	})
}

func (r *rig) await(what string, holds func(*client.Status) bool) *client.Status {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		status, err := r.Status(r.t.Context())
		if err == nil && holds(status) {
			return status
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %+v, %v", what, status, err)
		}
	}
}

func (r *rig) awaitServing(versionAndVariant string) *client.Status {
	r.t.Helper()
	return r.await(versionAndVariant, func(s *client.Status) bool {
		return len(s.Models) == 1 && s.Models[0].Version+s.Models[0].Variant == versionAndVariant
	})
}

func (r *rig) infer() (*client.Inference, error) {
	return r.Infer(context.Background(), "m", []client.Tensor{{Name: "x", Datatype: "FP32", Shape: []int{1}, Data: testmodel.Vector(3).Data}})
}

// load keeps asking for f(3) until the returned function is called. Each answer
// must be the one that its version and variant give.
func (r *rig) load(answers map[string]float32) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			for backoff.Sleep(ctx, 2*time.Millisecond) {
				got, err := r.infer()
				if err != nil || !bytes.Equal(got.Outputs[0].Data, testmodel.Vector(answers[got.Version+got.Variant]).Data) {
					r.t.Errorf("got %v, %v", got, err)
					return
				}
			}
		})
	}
	return func() { cancel(); clients.Wait() }
}

func TestHeatWalksTheLadderAndDropsNoRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.release("version = '1'", doubles, squares)
	r.start()
	r.awaitServing("1a")
	defer r.load(map[string]float32{"1a": 6, "1b": 9})()
	r.setTemperature("61000\n")
	if s := r.awaitServing("1b"); !strings.Contains(s.Reason, "too hot: 61.0 °C") || *s.LimitC != 60 {
		t.Errorf("got %+v", s)
	}
	r.setTemperature("40000\n")
	if s := r.awaitServing("1a"); s.Models[0].LatencyP99Ms <= 0 || s.MemoryUsedBytes == 0 {
		t.Errorf("got %+v", s)
	}
}

func TestAHotBoardStartsOnTheLighterVariant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.release("version = '1'", doubles, squares)
	r.setTemperature("90000")
	r.start()
	if got, err := r.infer(); err != nil || got.Variant != "b" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestModelsDirFollowsEdits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	dir := r.release("version = '1'", doubles)
	r.awaitServing("1a")
	stop := r.load(map[string]float32{"1a": 6, "2a": 6})
	defer stop()
	problem := func(want string) {
		r.await(want, func(s *client.Status) bool { return len(s.Problems) == 1 && strings.Contains(s.Problems[0], want) })
	}
	r.release("verison = '2'", doubles)
	problem("line 2: verison")
	r.release("version = '2'", doubles[:20])
	problem("a.onnx")
	r.awaitServing("1a")
	testmodel.Write(t, dir+"/a.onnx", doubles+testmodel.NamesWeights)
	r.awaitServing("2a")
	r.await("no problem", func(s *client.Status) bool { return len(s.Problems) == 0 })
	before := r.awaitServing("2a").Models[0].WorkerPID
	testmodel.Write(t, dir+"/w.bin", "new weights")
	r.await("a reload", func(s *client.Status) bool { return s.Models[0].WorkerPID != before })
	stop()

	if err := os.CopyFS(dir+"-copy", os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	problem("already provides a model named m")
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(dir+"-copy")); err != nil {
		t.Fatal(err)
	}
	r.await("no model", func(s *client.Status) bool { return len(s.Models)+len(s.Problems) == 0 })
	var refusal *client.Error
	if _, err := r.infer(); !errors.As(err, &refusal) || refusal.StatusCode != http.StatusNotFound {
		t.Errorf("got %v", err)
	}
}

func TestOneDaemonToAStateFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.ModelsDir = ""
	r.start()
	second := r.Options
	second.Socket += "2"
	if err := Serve(t.Context(), second); err == nil || !strings.Contains(err.Error(), "another edged is using") {
		t.Errorf("got %v", err)
	}
}
