package enginetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine/internal/format/onnx"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

// OperatorCase is one node in one element type and one regime of values, as scripts/operator_cases makes it.
type OperatorCase struct {
	Name, Op, Regime string
	Type             tensor.Type
	Model            []byte
	Feed, Want       []tensor.Tensor
	// Tolerances holds a relative and an absolute error for each output.
	Tolerances [][2]float64
	// Judge says who gave the answer, and why if that is not ONNX Runtime.
	Judge string
}

// EachOperatorCase visits the cases of every operator, which the script's flags may narrow down. It fails the test if an operator has no recipe.
func EachOperatorCase(t *testing.T, seed int, flags []string, visit func(OperatorCase)) {
	testenv.Shared(t, "images") // ONNX Runtime is installed only where these are
	arguments := []string{"-B", filepath.Join(testenv.Root(), "scripts", "operator_cases"), fmt.Sprint("--seed=", seed)}
	script := exec.CommandContext(t.Context(), testenv.Tool(t, "python/bin/python"), slices.Concat(arguments, flags, ops.Names())...)
	script.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1")
	var faults bytes.Buffer
	script.Stderr = &faults
	lines, err := script.StdoutPipe()
	if err == nil {
		err = script.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); ; {
		var c OperatorCase
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		c.Feed, c.Want = cloneAll(c.Feed), cloneAll(c.Want) // which aligns them
		visit(c)
	}
	if err := script.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &faults)
	}
}

// Check runs the case as it is, and with all inputs but the first as constants, as real models hold their weights.
func (c OperatorCase) Check(accelerator plan.Accelerator) error {
	g, err := onnx.Read(c.Model, "")
	if err != nil {
		return err
	}
	forms := []Case{{Graph: g, Feed: c.Feed, Slow: c.Regime == "long"}}
	if len(c.Feed) > 1 {
		forms = append(forms, forms[0].withConstants())
		passes.KeepPacked(forms[1].Graph)
	}
	for _, form := range forms {
		got, err := form.Check(accelerator, nil)
		if err == nil {
			err = c.compare(got)
		}
		if err != nil {
			return fmt.Errorf("with %d of %d inputs in the request: %w", len(form.Feed), len(c.Feed), err)
		}
	}
	return nil
}

// CheckFolded gives every input as a constant, so that the answer is computed when the model is loaded.
func (c OperatorCase) CheckFolded() error {
	g, err := onnx.Read(c.Model, "")
	if err != nil {
		return err
	}
	g, rest, err := passes.Resolve(g, c.Feed)
	if err != nil || rest != nil { // a long loop runs only in a plan
		return err
	}
	return c.compare(ops.Operands(g.Outputs))
}

func (c OperatorCase) compare(got []tensor.Tensor) error {
	for i, want := range c.Want {
		answer, relative, absolute := got[i], c.Tolerances[i][0], c.Tolerances[i][1]
		if answer.Type == want.Type && !want.Type.IsFloat() && absolute > 0 && !c.isWide() { // Compare would want them exact
			answer, want = answer.As(tensor.Float64), want.As(tensor.Float64)
		}
		if err := Compare(answer, want, EachWithin(relative, absolute)); err != nil {
			return fmt.Errorf("output %d: %w, by %s", i, err, c.Judge)
		}
	}
	return nil
}

func (c OperatorCase) isWide() bool { return c.Type == tensor.Int64 || c.Type == tensor.Uint64 }

// FlushingSubnormals allows for a GPU, which may take a float32 below 2^-126 for zero.
// It reports false for a case whose inputs are such numbers.
func (c OperatorCase) FlushingSubnormals() (OperatorCase, bool) {
	const leastNormal = 0x1p-126
	for _, x := range c.Feed {
		if x.Type != tensor.Float32 {
			continue
		}
		for _, v := range x.Floats() {
			if v != 0 && math.Abs(float64(v)) < leastNormal {
				return c, false
			}
		}
	}
	for i, want := range c.Want {
		if want.Type == tensor.Float32 {
			c.Tolerances[i][1] += leastNormal
		}
	}
	return c, true
}
