package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/client"
	"edged/internal/testenv"
)

// timedLadder spells out the fields of optimize's report that say where it was timed.
type timedLadder struct {
	Board      string
	Candidates []struct {
		Name, Backend  string
		LatencyMs      float64 `json:"latency_ms"`
		LocalLatencyMs float64 `json:"local_latency_ms"`
	}
}

// timingSite is a fleet whose one device, pi, serves a classifier.
type timingSite struct {
	*updatee
	samples string
}

func newTimingSite(t *testing.T, c *controller) timingSite {
	s := timingSite{updatee: newUpdatee(t, c, "1h"), samples: t.TempDir()}
	for _, name := range []string{"chelsea.png", "astronaut.png", "rocket.jpg", "exif-orientation-6.jpg"} {
		write(t, filepath.Join(s.samples, name), read(t, testenv.Shared(t, "images/"+name)))
	}
	write(t, filepath.Join(s.dir, "class/thermal/thermal_zone0/type"), []byte("cpu-thermal\n"))
	s.setTemperature(45)
	s.boot()
	s.send(classifier(t, "1", 0, ""))
	s.awaitUpdate("1", "serving")
	return s
}

func (s timingSite) setTemperature(celsius int) {
	write(s.t, filepath.Join(s.dir, "class/thermal/thermal_zone0/temp"), fmt.Appendf(nil, "%d000\n", celsius))
}

func (s timingSite) optimize(device, out string) []string {
	return []string{"optimize", testenv.Shared(s.t, "models/mnist.onnx"), "--samples", s.samples, "--try", "int8", "--min-quality", "0", "--json", "--on", device, "--out", out}
}

func filesUnder(t *testing.T, dir string) (files []string) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	must(t, err)
	return files
}

// leftovers lists the candidates' files on the device and on the controller.
func (s timingSite) leftovers() (onDevice, onController []string) {
	return filesUnder(s.t, filepath.Join(s.state, "ota/releases/attachment.partial")), filesUnder(s.t, filepath.Join(s.c.dir, "attachments"))
}

func (s timingSite) awaitClean() {
	s.t.Helper()
	within(s.t, patience, "the candidates deleted", func() bool { return len(slices.Concat(s.leftovers())) == 0 })
}

// call keeps asking, and returns a function that stops it and counts the answers.
func (s timingSite) call() (stop func() uint64) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var answers atomic.Uint64
	var calling sync.WaitGroup
	calling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if version, err := s.ask(); err != nil || version != "1" {
				s.t.Errorf("a caller got version %q, %v", version, err)
			}
			answers.Add(1)
		}
	})
	stop = func() uint64 {
		cancel()
		calling.Wait()
		return answers.Load()
	}
	s.t.Cleanup(func() { stop() })
	return stop
}

func wantTimedOnPi(t *testing.T, report string) {
	t.Helper()
	var ladder timedLadder
	must(t, json.Unmarshal([]byte(report), &ladder))
	if ladder.Board != "pi" || len(ladder.Candidates) != 2 {
		t.Fatalf("got %+v", ladder)
	}
	for _, c := range ladder.Candidates {
		if c.Backend != "cpu" || c.LatencyMs <= 0 || c.LocalLatencyMs <= 0 || c.LatencyMs == c.LocalLatencyMs {
			t.Errorf("%+v was not timed on the device", c)
		}
	}
}

// The broker's access rules are the shipped ones, and the repository is copied to the database.
func TestCandidatesAreTimedOnADeviceThatGoesOnServing(t *testing.T) {
	t.Parallel()
	c := initController(t)
	c.useExternal()
	c.serve()
	s := newTimingSite(t, c)
	out := filepath.Join(t.TempDir(), "ladder")
	c.enroll("away")
	c.ctl(s.optimize("away", out)...).want(1, "away is offline")
	c.ctl(s.optimize("nobody", out)...).want(1, `no device is named "nobody"`)
	viewer := "EDGECTL_TOKEN=" + c.ctl("access", "add", "eve", "--role", "viewer").want(0)
	run(t, "env", slices.Concat([]string{viewer, filepath.Join(binDir, "edgectl"), "--dir", c.dir}, s.optimize("pi", out))...).want(1, "eve may only look")

	fleetState := func() string {
		rollouts := strings.Count(c.ctl("rollouts", "--json").want(0), `"id"`)
		return fmt.Sprint(rollouts, filesUnder(t, filepath.Join(c.dir, "repository")), filesUnder(t, filepath.Join(s.state, "ota/releases")))
	}
	before := fleetState()
	stop := s.call()
	wantTimedOnPi(t, c.ctl(s.optimize("pi", out)...).want(0))
	answers := stop()

	if after := fleetState(); after != before {
		t.Errorf("the fleet had %s\nand now has %s", before, after)
	}
	if onDevice, onController := s.leftovers(); onDevice != nil || onController != nil {
		t.Errorf("the device keeps %v, and the controller %v", onDevice, onController)
	}
	status := s.await("a status", func(*client.Status) bool { return true })
	if len(status.Models) != 1 || status.Models[0].Requests != answers || status.Models[0].Errors+status.Models[0].Restarts != 0 || !status.Fleet.Updates[0].OnTrial {
		t.Errorf("after %d answers the device has %+v and %+v", answers, status.Models, status.Fleet.Updates)
	}
	if audit := c.ctl("audit").want(0); strings.Count(audit, "device.asked") != 6 || !strings.Contains(audit, "mnist-int8.onnx") {
		t.Errorf("the audit log has\n%s", audit)
	}
}

// begin starts edgectl on a board that is too hot to time anything, and returns once a candidate waits there.
func (s timingSite) begin(args []string) (*exec.Cmd, *bytes.Buffer, *bytes.Buffer) {
	s.setTemperature(78)
	s.await("the heat", func(status *client.Status) bool { return status.TemperatureC != nil && *status.TemperatureC > 77 })
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(binDir, "edgectl"), append(args, "--dir", s.c.dir)...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(s.t, cmd.Start())
	within(s.t, patience, "a candidate on the device", func() bool {
		onDevice, onController := s.leftovers()
		return onDevice != nil && onController != nil
	})
	return cmd, &stdout, &stderr
}

func TestTimingOutlivesCtrlCAndCrashesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newTimingSite(t, newController(t))
	out := filepath.Join(t.TempDir(), "ladder")
	cmd, _, stderr := s.begin(s.optimize("pi", out))
	must(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	_, advice, _ := strings.Cut(stderr.String(), "\n  edgectl ")
	if cmd.ProcessState.ExitCode() != 1 || advice == "" {
		t.Fatalf("it exited %d with\n%s", cmd.ProcessState.ExitCode(), stderr)
	}
	s.awaitClean()

	cmd, stdout, stderr := s.begin(append(strings.Fields(advice), "--json"))
	s.kill()
	s.c.kill()
	s.boot()
	within(t, patience, "the device clean without its controller", func() bool {
		onDevice, _ := s.leftovers()
		return onDevice == nil
	})
	s.setTemperature(45)
	s.c.serve()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	wantTimedOnPi(t, stdout.String())
	s.awaitClean()
}
