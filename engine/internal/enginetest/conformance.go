package enginetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

// DebianCases are ONNX's node cases up to opset 17, and its cases exported from PyTorch.
func DebianCases(t *testing.T, kind string) string {
	dir := "/usr/share/libonnx-testdata/data/" + kind
	if _, err := os.Stat(dir); err != nil {
		testenv.Missing(t, "%s is missing: install Debian's libonnx-testdata", dir)
	}
	return dir
}

// NewerCases are those of later opsets, with ONNX Runtime's answers; see scripts/reference_cases.py.
func NewerCases(t *testing.T) string {
	testenv.Shared(t, "images") // they are recorded only where these are
	return testenv.Tool(t, "models/newer-opsets")
}

// Tally counts the cases that use only the promised operators and types.
type Tally struct {
	Cases, Passed int
	Covered       map[string]bool // the operators of cases that passed, in any type
}

var promisedTypes = []tensor.Type{tensor.Float32, tensor.Float16, tensor.Int64, tensor.Int32, tensor.Int8, tensor.Uint8, tensor.Bool}

// Conformance runs a folder of cases. Each must pass or be refused as unsupported. Each runs twice: as it is, and
// with all inputs but the first made constants, since real models hold their shapes and weights so.
func Conformance(t *testing.T, dir string, accelerator plan.Accelerator, tolerance Tolerance) Tally {
	models, _ := filepath.Glob(dir + "/*/model.onnx")
	tally, names := Tally{Covered: map[string]bool{}}, ops.Names()
	for _, path := range models {
		g, err := onnx.ReadFile(path)
		if g == nil {
			t.Errorf("%s: %v", path, err)
		}
		if err != nil || slices.ContainsFunc(g.AllNodes(), func(n *graph.Node) bool { return !slices.Contains(names, n.Op) }) {
			continue
		}
		if slices.ContainsFunc(g.Nodes, ops.IsRandom) {
			continue // the answers are one generator's draws
		}
		c, err := readCase(g, filepath.Dir(path))
		if err == nil {
			_, err = c.Check(accelerator, tolerance)
		}
		if err == nil && len(c.Feed) > 1 {
			_, err = c.withConstants().Check(accelerator, tolerance)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			t.Logf("%s: %v", c.Name, err)
		} else if err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
		for _, n := range g.Nodes {
			tally.Covered[n.Op] = tally.Covered[n.Op] || err == nil
		}
		if !slices.ContainsFunc(slices.Concat(g.Inputs, g.Outputs), func(v *graph.Value) bool { return !slices.Contains(promisedTypes, v.Type) }) {
			if tally.Cases++; err == nil {
				tally.Passed++
			}
		}
	}
	t.Logf("%d of %d cases passed", tally.Passed, tally.Cases)
	return tally
}

// Require fails unless there were that many cases, and 98% of them passed.
func (tally Tally) Require(t *testing.T, cases int) {
	t.Helper()
	if tally.Cases < cases || 100*tally.Passed < 98*tally.Cases {
		t.Errorf("%d of %d cases passed, want 98%% of at least %d", tally.Passed, tally.Cases, cases)
	}
}

// RequirePassed fails unless that many cases passed. It is for folders with many cases that edged refuses by name.
func (tally Tally) RequirePassed(t *testing.T, cases int) {
	t.Helper()
	if tally.Passed < cases {
		t.Errorf("%d of %d cases passed, want at least %d", tally.Passed, tally.Cases, cases)
	}
}

func readCase(g *graph.Graph, dir string) (Case, error) {
	c := Case{Name: filepath.Base(dir), Graph: g}
	read := func(kind string, count int, into *[]tensor.Tensor) error {
		for i := range count {
			data, err := os.ReadFile(fmt.Sprintf("%s/test_data_set_0/%s_%d.pb", dir, kind, i))
			if err != nil {
				return err
			}
			t, err := onnx.ReadTensor(data)
			if *into = append(*into, t); err != nil {
				return err
			}
		}
		return nil
	}
	return c, errors.Join(read("input", len(g.Inputs), &c.Feed), read("output", len(g.Outputs), &c.Want))
}

func (c Case) withConstants() Case {
	c.Graph = c.Graph.Clone()
	for i, v := range c.Graph.Inputs[1:] {
		v.Tensor = c.Feed[1+i]
	}
	c.Graph.Inputs, c.Feed = c.Graph.Inputs[:1], c.Feed[:1]
	return c
}
