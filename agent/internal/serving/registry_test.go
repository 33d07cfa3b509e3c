package serving

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/engine"
)

type fixture struct {
	*Registry
	t       *testing.T
	changes int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Registry = NewRegistry(worker.InProcess, worker.CPU, slog.New(slog.DiscardHandler), func() { f.changes++ })
	f.MarkStarted()
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) source(settings string, models ...string) Source {
	return Source{Dir: testmodel.Release(f.t, filepath.Join(f.t.TempDir(), "m"), settings, models...), Name: "m"}
}

func (f *fixture) serve(settings string, models ...string) {
	f.t.Helper()
	if err := f.Activate(f.t.Context(), f.source(settings, models...), nil); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) lease() *Lease {
	f.t.Helper()
	lease, err := f.Lease(f.t.Context(), "m", "")
	if err != nil {
		f.t.Fatal(err)
	}
	return lease
}

// expect sends x on the lease, and checks who answered and the first output.
func (f *fixture) expect(lease *Lease, x engine.Tensor, who string, want ...float32) {
	f.t.Helper()
	defer lease.Done()
	outputs, origin, err := lease.Infer(f.t.Context(), []Tensor{{"x", x}})
	if err != nil || origin.Version+origin.Variant != who || !bytes.Equal(outputs[0].Data, testmodel.Vector(want...).Data) {
		f.t.Errorf("got %v from %v, %v; want %v from %s", outputs, origin, err, want, who)
	}
}

var (
	three           = testmodel.Vector(3)
	doubles, square = testmodel.Binary("Add", 1), testmodel.Binary("Mul", 1)
)

func TestTheOldReleaseDrains(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles)
	early := f.lease()
	err := f.Activate(t.Context(), f.source("version = '2'", square), func() error {
		f.expect(f.lease(), three, "1a", 6)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	f.expect(f.lease(), three, "2a", 9)
	f.expect(early, three, "1a", 6)
	f.draining.Wait()
}

func TestARefusedReleaseChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles)
	const next = "version = '2'\n"
	twoOutputs := testmodel.Graph([]int{1}, relu("y"), relu("z"))
	misnamed := f.source(next, square)
	misnamed.Name = "other"
	for want, source := range map[string]Source{
		"disk full":             f.source(next, square),
		"holds a model named m": misnamed,
		"b.onnx":                f.source(next, square, square[:len(square)/2]),
		"Levitate":              f.source(next, testmodel.Binary("Levitate", 1)),
		`variant b has inputs ["x"] and outputs ["y" "z"]`: f.source(next, square, twoOutputs),
		"scores 3 classes, but classify.labels has 2":      f.source(next+"task = 'classify'\nclassify.labels = ['a', 'b']", testmodel.Colour(4)),
	} {
		err := f.Activate(t.Context(), source, func() error { return errors.New("disk full") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.expect(f.lease(), three, "1a", 6)
	}
}

func relu(output string) testmodel.Node {
	return testmodel.Node{Op: "Relu", Output: output, Inputs: []string{"x"}}
}

func TestALoneOutputGoesByTheBestVariantsName(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", testmodel.Binary("Add", 1), testmodel.Graph([]int{1}, relu("191")))
	f.choose(1)
	lease := f.lease()
	defer lease.Done()
	outputs, origin, err := lease.Infer(t.Context(), []Tensor{{"x", three}})
	if err != nil || origin.Variant != "b" || outputs[0].Name != "y" || !bytes.Equal(outputs[0].Data, three.Data) {
		t.Errorf("got %v from %v, %v; want 3, named y, from b", outputs, origin, err)
	}
}

func TestSteppingDownKeepsEveryCallerServed(t *testing.T) {
	f := newFixture(t)
	sum, product := testmodel.Node{Op: "Add", Output: "y", Inputs: []string{"x", "x"}}, testmodel.Node{Op: "Mul", Output: "z", Inputs: []string{"x", "x"}}
	f.serve("version = '1'", testmodel.Graph([]int{-1}, sum, product), testmodel.Graph([]int{1}, product, sum))
	before := f.changes
	f.choose(1)
	f.expect(f.lease(), three, "1b", 6)
	f.expect(f.lease(), testmodel.Vector(3, 4), "1a", 6, 8)
	if f.changes != before+1 {
		t.Errorf("two requests asked for %d reports, want one for the first", f.changes-before)
	}
}

func TestTheQueueIsBounded(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles)
	for range schedule.MaxRequests - 1 {
		defer f.lease().Done()
	}
	last := f.lease()
	if _, err := f.Lease(t.Context(), "m", ""); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	last.Done()
	f.expect(f.lease(), three, "1a", 6)
}

func TestCallersMistakesAreNotTheModelsErrors(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'", doubles)
	lease := f.lease()
	if _, _, err := lease.Infer(t.Context(), nil); !errors.Is(err, engine.ErrInput) {
		t.Errorf("got %v", err)
	}
	f.expect(lease, three, "1a", 6)
	if m := f.Models()[0]; m.Requests != 1 || m.Errors != 0 {
		t.Errorf("got %+v", m)
	}
}

func TestARequestWaitsForStartUp(t *testing.T) {
	f := &fixture{t: t, Registry: NewRegistry(worker.InProcess, worker.CPU, slog.New(slog.DiscardHandler), func() {})}
	defer f.Close()
	source := f.source("version = '1'", doubles)
	go func() {
		defer f.MarkStarted()
		_ = f.Activate(context.Background(), source, nil) // a failure shows as a missing model
	}()
	f.expect(f.lease(), three, "1a", 6)
}
