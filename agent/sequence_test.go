package agent

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/internal/npy"
	"edged/internal/testenv"
)

var sums, differences = testmodel.Recurrent("Add"), testmodel.Recurrent("Sub")

func vector(name string, values ...float32) client.Tensor {
	return client.Tensor{Name: name, Datatype: "FP32", Shape: []int{len(values)}, Data: testmodel.Vector(values...).Data}
}

// step sends x, and expects only y to come back.
func step(t *testing.T, s *client.Sequence, x, y float32) {
	t.Helper()
	got, err := s.Infer(t.Context(), []client.Tensor{vector("x", x)})
	if err != nil || len(got.Outputs) != 1 || !bytes.Equal(got.Outputs[0].Data, testmodel.Vector(y).Data) {
		t.Errorf("got %v, %v, want %v", got, err, y)
	}
}

func expectLoss(t *testing.T, s *client.Sequence, cause string) {
	t.Helper()
	for range 2 {
		_, err := s.Infer(t.Context(), []client.Tensor{vector("x", 1)})
		if !errors.Is(err, client.ErrSequenceLost) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a loss because %q", err, cause)
		}
	}
}

func TestSequencesKeepTheirOwnStatesWhileAWorkerDies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.release("version = '1'"+testmodel.RecurrentState, sums)
	r.start()
	worker := r.awaitServing("1a").Models[0].WorkerPID
	var streams sync.WaitGroup
	for _, x := range []float32{1, 10, 100} {
		streams.Go(func() {
			s := r.NewSequence("m")
			for i := range 40 {
				step(t, s, x, x*float32(i+1))
				if x == 1 && i == 20 {
					_ = syscall.Kill(worker, syscall.SIGKILL) // the status below shows that it did
				}
			}
			if _, err := s.Infer(t.Context(), []client.Tensor{vector("z", 5)}); err == nil {
				t.Error("an unknown input was taken")
			}
			step(t, s, x, x*41)
			if err := s.End(t.Context()); err != nil {
				t.Error(err)
			}
			step(t, s, x, x)
		})
	}
	streams.Wait()
	r.await("a new worker", func(s *client.Status) bool { return s.Models[0].WorkerRestarts == 1 })

	for want, inputs := range map[string][]client.Tensor{
		fmt.Sprint([]client.Tensor{vector("y", 3, 4)}):                 {vector("", 3, 4)},
		fmt.Sprint([]client.Tensor{vector("next", 8), vector("y", 8)}): {vector("x", 3), vector("state", 5)},
	} {
		if got, err := r.Infer(t.Context(), "m", inputs); err != nil || fmt.Sprint(got.Outputs) != want {
			t.Errorf("without a sequence: got %v, %v, want %s", got, err, want)
		}
	}
	if m, err := r.Metadata(t.Context(), "m"); err != nil || !m.Stateful || len(m.Inputs) != 1 || len(m.Outputs) != 1 {
		t.Errorf("the metadata is %+v, %v", m, err)
	}
}

func TestASequenceStaysOnItsVariantOrIsLostByName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.release("version = '1'"+testmodel.RecurrentState, sums, differences)
	r.start()
	cool, hot := r.NewSequence("m"), r.NewSequence("m")
	step(t, cool, 1, 1)
	r.setTemperature("70000")
	r.awaitServing("1b")
	step(t, cool, 1, 2)
	step(t, hot, 1, -1)
	r.setTemperature("40000")

	if err := r.Pin(t.Context(), "m", "b"); err != nil {
		t.Fatal(err)
	}
	expectLoss(t, cool, "an operator has pinned b")
	step(t, hot, 1, -2)

	r.release("version = '2'\nsequence_idle = '100ms'"+testmodel.RecurrentState, sums, differences)
	r.awaitServing("2b")
	expectLoss(t, hot, "version 2 has replaced")

	idle := r.NewSequence("m")
	step(t, idle, 1, -1)
	for rest := 200 * time.Millisecond; ; rest *= 2 { // a busy machine may be late with the timer
		time.Sleep(rest)
		if _, err := idle.Infer(t.Context(), []client.Tensor{vector("x", 0)}); err != nil || rest > 5*time.Second {
			break
		}
	}
	expectLoss(t, idle, "sequence_idle of 100ms")
}

func TestNoFallbackAnswersForASequence(t *testing.T) {
	t.Parallel()
	var forwarded atomic.Int32
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		forwarded.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer remote.Close()
	r := newRig(t)
	testmodel.Write(t, r.ConfigFile, fmt.Sprintf("[fallback]\ncache_mib = 1\nremote = %q", remote.URL))
	r.release("version = '1'"+testmodel.RecurrentState, sums, differences)
	r.start()
	s := r.NewSequence("m")
	step(t, s, 1, 1)
	step(t, s, 1, 2)
	late := client.WithDeadline(t.Context(), time.Nanosecond)
	if got, err := s.Infer(late, []client.Tensor{vector("x", 1)}); err == nil {
		t.Errorf("a late request got %v", got)
	}
	step(t, s, 1, 3)

	// This one is refused before its body is decoded.
	if err := r.Pin(t.Context(), "m", "b"); err != nil {
		t.Fatal(err)
	}
	picky := client.WithLowestVariant(t.Context(), "a")
	if got, err := s.Infer(picky, []client.Tensor{vector("x", 1)}); err == nil || forwarded.Load() > 0 {
		t.Errorf("got %v, %v, and %d requests went to the remote", got, err, forwarded.Load())
	}
	if _, err := r.Infer(picky, "m", []client.Tensor{vector("x", 1)}); err == nil || forwarded.Load() == 0 {
		t.Errorf("without a sequence: %v, and the remote was not asked", err)
	}
}

func TestTritonsClientRunsSequences(t *testing.T) {
	t.Parallel()
	python := testenv.Tool(t, "clients/bin/python")
	r := newRig(t)
	r.Listen = freeAddress(t)
	r.release("version = '1'"+testmodel.RecurrentState, sums)
	r.start()
	if out, err := exec.Command(python, "testdata/sequences.py", r.Listen, r.token()).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// The recorded model ends before its last sigmoid, so that noise shows whether its state is right.
func TestAWakeWordsVariablesFollowLiteRTsInEachSequence(t *testing.T) {
	t.Parallel()
	dir := testenv.Tool(t, "tflite/inner/okay_nabu")
	model, errModel := os.ReadFile(filepath.Join(dir, "model.tflite"))
	given, errGiven := npy.ReadFile(filepath.Join(dir, "input0.npy"))
	want, errWant := npy.ReadFile(filepath.Join(dir, "output0.npy"))
	if err := errors.Join(errModel, errGiven, errWant); err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	r.release("version = '1'", string(model))
	r.start()
	runs := given.Shape[0]
	frame := func(run int) []client.Tensor {
		size := len(given.Data) / runs
		return []client.Tensor{{Datatype: "INT8", Shape: given.Shape[1:], Data: given.Data[run*size:][:size]}}
	}
	off := func(got *client.Inference, err error, run int) float64 {
		if err != nil {
			t.Fatal(err)
		}
		return math.Abs(float64(int8(got.Outputs[0].Data[0])) - float64(int8(want.Data[run])))
	}
	sequences := []*client.Sequence{r.NewSequence("m"), r.NewSequence("m")}
	var inSequence, alone float64
	for run := range runs {
		for _, s := range sequences {
			got, err := s.Infer(t.Context(), frame(run))
			inSequence = max(inSequence, off(got, err, run))
		}
		got, err := r.Infer(t.Context(), "m", frame(run))
		alone = max(alone, off(got, err, run))
	}
	const steps = 3 // of the output's quantisation
	if inSequence > steps || alone <= steps {
		t.Errorf("answers are off by up to %v in a sequence, and by %v without one", inSequence, alone)
	}
}
