package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/engine"
)

// serveApart is the body of the process that startApart starts.
func serveApart(dir, backend string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return Serve(ctx, Options{ConfigFile: os.DevNull, StateDir: dir + "/state", Socket: dir + "/s", Backend: backend, SysfsRoot: dir + "/sys",
		ModelsDir: dir + "/m", WorkerArgs: []string{"worker"}, Log: slog.New(slog.DiscardHandler)})
}

// apart is a daemon in a process of its own, as an app meets it. It serves "m", one operator on a camera frame.
type apart struct {
	*client.Client
	pid   int
	model string
	frame []client.Tensor
}

func startApart(t testing.TB, backend, operator string) apart {
	dir, err := os.MkdirTemp("", "edged")
	if err != nil {
		t.Fatal(err)
	}
	release := testmodel.Release(t, dir+"/m", "version = '1'", testmodel.Graph([]int{1, 3, 224, 224}, testmodel.Node{Op: operator, Output: "y", Inputs: []string{"x"}}))
	daemon := exec.Command(os.Args[0], "serve", dir, backend)
	daemon.Stderr = t.Output()
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		_ = daemon.Wait()
		_ = os.RemoveAll(dir)
	})
	a := apart{client.New(dir + "/s"), daemon.Process.Pid, filepath.Join(release, "a.onnx"),
		[]client.Tensor{{Name: "x", Datatype: "FP32", Shape: []int{1, 3, 224, 224}, Data: slices.Repeat(testmodel.Vector(0.5).Data, 3*224*224)}}}
	for deadline := time.Now().Add(time.Minute); a.Ready(t.Context(), "m") != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(a.Ready(t.Context(), "m"))
		}
	}
	return a
}

// BenchmarkSocketOverhead takes turns between a request and the same run in this process.
// One model reads all of its input, and the other none, which leaves the least noise.
func BenchmarkSocketOverhead(b *testing.B) {
	for _, operator := range []string{"GlobalAveragePool", "Shape"} {
		b.Run(operator, func(b *testing.B) { measureOverhead(b, startApart(b, "cpu", operator)) })
	}
}

func measureOverhead(b *testing.B, a apart) {
	model, err := engine.Open(a.model, engine.Options{Backend: "cpu"})
	if err != nil {
		b.Fatal(err)
	}
	defer model.Close()
	input := []engine.Tensor{{Type: engine.Float32, Shape: a.frame[0].Shape, Data: a.frame[0].Data}}
	var served, direct []time.Duration
	for b.Loop() {
		began := time.Now()
		if _, err := a.Infer(b.Context(), "m", a.frame); err != nil {
			b.Fatal(err)
		}
		between := time.Now()
		if _, err := model.Run(input); err != nil {
			b.Fatal(err)
		}
		served, direct = append(served, between.Sub(began)), append(direct, time.Since(between))
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(served), "served-ms")
	b.ReportMetric(median(direct), "direct-ms")
	b.ReportMetric(median(served)-median(direct), "added-ms")
	b.ReportMetric((served[len(served)/20]-direct[len(direct)/20]).Seconds()*1000, "added-p5-ms") // what a busy machine still shows
}

// footprint is what a process holds.
type footprint struct{ residentKiB, descriptors int }

func footprintOf(t *testing.T, pid int) (f footprint) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, resident, _ := strings.Cut(string(status), "VmRSS:")
	if _, err := fmt.Sscan(resident, &f.residentKiB); err != nil {
		t.Fatal(err)
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	f.descriptors = len(open)
	return f
}

// checkFlat sends ten rounds of requests, some of them wrong or on new connections, and compares the
// least that the daemon and the worker held in the last three with the most in the first three.
func checkFlat(t *testing.T, backend string, requests int) {
	a := startApart(t, backend, "GlobalAveragePool")
	status, err := a.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var resident, descriptors [2][]int
	for range 10 {
		for i := range requests / 10 {
			if _, err := a.Infer(t.Context(), "m", a.frame); err != nil {
				t.Fatal(err)
			}
			if i%20 == 0 {
				if _, err := a.Infer(t.Context(), fmt.Sprint("absent", i), nil); err == nil {
					t.Fatal("an absent model answered")
				}
				a.Close()
			}
		}
		for i, pid := range []int{a.pid, status.Models[0].WorkerPID} {
			f := footprintOf(t, pid)
			resident[i], descriptors[i] = append(resident[i], f.residentKiB), append(descriptors[i], f.descriptors)
		}
	}
	growth := func(rounds []int) int { return slices.Min(rounds[7:]) - slices.Max(rounds[:3]) }
	// Below that many requests, a Go heap is still growing towards its first collections.
	allowedKiB := 1 << 10
	if requests < 50_000 {
		allowedKiB = 16 << 10
	}
	for i, name := range []string{"daemon", "worker"} {
		t.Logf("%s: resident KiB %v, descriptors %v", name, resident[i], descriptors[i])
		if growth(resident[i]) > allowedKiB || growth(descriptors[i]) > 0 {
			t.Errorf("the %s grew", name)
		}
	}
}

func TestRequestsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	checkFlat(t, "cpu", 400)
}
