package serving

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/engine"
	"edged/release/selftest"
)

// pairs writes a ladder whose entry "first" adds or subtracts, and whose entry "second" is given.
func (f *fixture) pairs(largeSecond, smallSecond string) Source {
	dir := f.t.TempDir()
	for file, model := range map[string]string{"add": doubles, "sub": testmodel.Binary("Sub", 1), "large": largeSecond, "small": smallSecond} {
		testmodel.Write(f.t, filepath.Join(dir, file), model)
	}
	testmodel.Write(f.t, dir+"/model.toml", `name = 'm'
version = '1'
variant = [{ name = 'a', files = { first = 'add', second = 'large' } }, { name = 'b', files = { first = 'sub', second = 'small' } }]`)
	return Source{Dir: dir}
}

func TestEachEntryIsCalledByNameAndStepsDownWithItsVariant(t *testing.T) {
	f := newFixture(t)
	f.activate(f.pairs(testmodel.Binary("Mul", -1), testmodel.Binary("Div", -1)))
	for variant, answers := range []map[string]float32{{"m:first": 6, "m:second": 9}, {"m:first": 0, "m:second": 1}} {
		f.choose(variant)
		for name, want := range answers {
			lease, err := f.Lease(t.Context(), name, "")
			if err != nil {
				t.Fatal(err)
			}
			outputs, _, err := lease.Infer(t.Context(), []Tensor{{"x", three}})
			lease.Done()
			if err != nil || !bytes.Equal(outputs[0].Data, testmodel.Vector(want).Data) {
				t.Errorf("%s on variant %d: got %v, %v", name, variant, outputs, err)
			}
		}
	}
	m, err := f.Model(t.Context(), "m:second", "")
	if err != nil || m.Inputs[0].Shape[0] != -1 || !slices.Equal(m.Entries, []string{"first", "second"}) || m.Requests != 4 {
		t.Errorf("got %+v, %v", m, err)
	}
	for name, want := range map[string]error{"m": engine.ErrInput, "m:third": ErrNotFound, "m:": ErrNotFound} {
		if _, err := f.Lease(t.Context(), name, ""); !errors.Is(err, want) || !strings.Contains(err.Error(), "m:first, m:second") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryEntryIsSelfTestedComparedAndSealed(t *testing.T) {
	f := newFixture(t)
	unlike := f.pairs(square, testmodel.Graph([]int{1}, relu("y"), relu("z")))
	if err := f.Activate(t.Context(), unlike, nil); err == nil || !strings.Contains(err.Error(), "entry second: variant a has") {
		t.Errorf("unlike entries: got %v", err)
	}

	source := f.pairs(square, square)
	tests := map[string][]byte{}
	for _, file := range []string{"add", "sub", "large", "small"} {
		test, err := selftest.Make(filepath.Join(source.Dir, file))
		if err != nil {
			t.Fatal(err)
		}
		tests[file] = test
	}
	source.SelfTests = func(file string) []byte { return tests[file] }
	f.activate(source)
	testmodel.Write(t, source.Dir+"/small", doubles)
	if f.release("m").seal.Check() == nil {
		t.Error("the seal does not cover the last file")
	}
	if err := f.Activate(t.Context(), source, nil); !errors.Is(err, selftest.ErrWrong) || !strings.Contains(err.Error(), "small on cpu") {
		t.Errorf("with a wrong last file: got %v", err)
	}
}
