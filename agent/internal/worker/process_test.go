package worker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
)

var quiet = Host{Log: slog.New(slog.DiscardHandler)}

func TestMain(m *testing.M) {
	var err error
	switch role := append(os.Args[1:], "")[0]; role {
	case "worker":
		err = Main(context.Background())
	case "aside":
		_, err = RunAside(context.Background(), describeAside)
	case "daemon":
		var w Worker
		if w, err = Subprocess("worker")(context.Background(), Spec{Variants: ladderOf(os.Args[2:]...), Backend: CPU}); err == nil {
			fmt.Println(w.PID())
			err = <-w.Exited()
		}
	default:
		testenv.RunWithoutLeaks(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func modelFile(t *testing.T, model string) string {
	return testmodel.Write(t, filepath.Join(t.TempDir(), "model.onnx"), model)
}

func ladderOf(files ...string) (variants []manifest.Variant) {
	for _, file := range files {
		variants = append(variants, manifest.Variant{Entries: manifest.OneFile(file)})
	}
	return variants
}

// supervise fills in the seal, and a scheduler unless the host has one.
func supervise(t *testing.T, start Starter, spec Spec, host Host) (_ *Supervisor, err error) {
	var files []string
	for _, v := range spec.Variants {
		files = append(files, v.Files()...)
	}
	host.Seal, err = NewSeal(files, nil)
	if err != nil {
		t.Fatal(err)
	}
	host.Scheduler = cmp.Or(host.Scheduler, schedulerOn(schedule.NewDevice(1)))
	return Supervise(t.Context(), start, spec, host)
}

func schedulerOn(device *schedule.Device) *schedule.Scheduler {
	return schedule.New(device, schedule.Config{Variants: 1})
}

func (s *Supervisor) ask(ctx context.Context, variant int, inputs []engine.Tensor, hasLighter bool) (Result, error) {
	return s.call(ctx, Call{Variant: variant, Inputs: inputs}, hasLighter)
}

func (s *Supervisor) call(ctx context.Context, call Call, hasLighter bool) (result Result, err error) {
	refusal := s.Scheduler.Do(ctx, schedule.Job{}, func(turn schedule.Turn) { result, err = s.Run(ctx, turn, call, hasLighter) })
	return result, cmp.Or(refusal, err)
}

// supervised runs a real worker whose first variant doubles and whose second squares.
func supervised(t *testing.T) *Supervisor {
	files := []string{modelFile(t, testmodel.Binary("Add", -1)), modelFile(t, testmodel.Binary("Mul", -1))}
	s, err := supervise(t, Subprocess("worker"), Spec{Variants: ladderOf(files...), Backend: CPU}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func expectAnswer(t *testing.T, s *Supervisor, variant, size int, x float32) {
	t.Helper()
	filled := func(v float32) engine.Tensor { return testmodel.Vector(slices.Repeat([]float32{v}, size)...) }
	result, err := s.ask(t.Context(), variant, []engine.Tensor{filled(x)}, false)
	if want := filled([]float32{x + x, x * x}[variant]); err != nil || !bytes.Equal(result.Outputs[0].Data, want.Data) {
		t.Errorf("variant %d on %d values of %g: wrong answer, or %v", variant, size, x, err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if pid <= 0 {
		t.Fatal("there is no worker to signal")
	}
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestSharedMemoryGrowsWithTheTensors(t *testing.T) {
	s := supervised(t)
	for i, size := range []int{1, 1000, 3, 300_000, 17} {
		expectAnswer(t, s, i%2, size, float32(i+3))
	}
}

func TestErrorsKeepTheirKindAcrossProcesses(t *testing.T) {
	s := supervised(t)
	if _, err := s.ask(t.Context(), 0, nil, false); !errors.Is(err, engine.ErrInput) || s.State().Restarts != 0 {
		t.Errorf("no inputs: got %v, and %d restarts", err, s.State().Restarts)
	}
	unknown := Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Levitate", 1))), Backend: Auto}
	if _, err := supervise(t, Subprocess("worker"), unknown, quiet); !errors.Is(err, errors.ErrUnsupported) ||
		!strings.Contains(err.Error(), "Levitate") {
		t.Errorf("unknown operator: got %v", err)
	}
	if !outOfMemory(failed(errGPUFull).Failure) || outOfMemory(failed(errors.New("out of GPU memory.onnx: no such file")).Failure) {
		t.Error("running out of memory is told by its words")
	}
}

func TestKillsAndAFreezeLoseNoRequest(t *testing.T) {
	t.Parallel()
	s := supervised(t)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 4 {
		clients.Go(func() {
			for ctx.Err() == nil && !t.Failed() {
				expectAnswer(t, s, client%2, 64, float32(client+3))
				time.Sleep(time.Millisecond)
			}
		})
	}
	for round, sig := range append(slices.Repeat([]syscall.Signal{syscall.SIGKILL}, 10), syscall.SIGSTOP) {
		victim := s.State().PID
		signal(t, victim, sig)
		await(t, "a new worker", func() bool { return s.State().Restarts > round })
		expectAnswer(t, s, 0, 64, 1)
		if isRunning(victim) {
			t.Errorf("worker %d outlived its replacement", victim)
		}
	}
}

func TestARestartLoadsOnlyTheSameBytes(t *testing.T) {
	s := supervised(t)
	testmodel.Write(t, s.spec.Variants[0].File(), testmodel.Binary("Sub", -1))
	signal(t, s.State().PID, syscall.SIGKILL)
	await(t, "the change to be noticed", func() bool { return strings.Contains(s.State().Problem, "changed on disk") })
	if _, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, false); !errors.Is(err, ErrUnavailable) || s.State().Ready {
		t.Errorf("got %v, ready %t", err, s.State().Ready)
	}
	testmodel.Write(t, s.spec.Variants[0].File(), testmodel.Binary("Add", -1))
	await(t, "a worker to come back unasked", func() bool { return s.State().Ready })
	expectAnswer(t, s, 0, 1, 3)
}

func TestTheDigestCoversExternalWeights(t *testing.T) {
	dir := t.TempDir()
	model := testmodel.Write(t, dir+"/net.onnx", testmodel.NamesWeights)
	digestWith := func(name, content string) [32]byte {
		testmodel.Write(t, filepath.Join(dir, name), content)
		digest, err := digestFiles([]string{model})
		if err != nil {
			t.Fatal(err)
		}
		return digest
	}
	if first := digestWith("w.bin", "first"); digestWith("net.log", "noise") != first || digestWith("w.bin", "second") == first {
		t.Error("the digest must follow the weights and nothing else")
	}
}

func TestWorkersCannotSpeakToSystemd(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", filepath.Join(t.TempDir(), "notify"))
	t.Setenv("EDGED_TEST_INHERITED", "yes")
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", supervised(t).State().PID))
	if err != nil || bytes.Contains(environment, []byte("NOTIFY_SOCKET")) || !bytes.Contains(environment, []byte("EDGED_TEST_INHERITED")) {
		t.Errorf("the worker's environment is wrong, or %v", err)
	}
}

func TestEvenAFrozenWorkerDiesWithTheDaemon(t *testing.T) {
	daemon := exec.CommandContext(t.Context(), os.Args[0], "daemon", modelFile(t, testmodel.Binary("Add", 1)))
	out, err := daemon.StdoutPipe()
	if err = errors.Join(err, daemon.Start()); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	pid, _ := strconv.Atoi(strings.TrimSpace(line))
	signal(t, pid, syscall.SIGSTOP)
	signal(t, daemon.Process.Pid, syscall.SIGKILL)
	_ = daemon.Wait()
	await(t, "the worker to die", func() bool { return !isRunning(pid) })
}
