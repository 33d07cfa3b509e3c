package onnx_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

type message = enginetest.Message

func TestEveryTruncationIsRefusedAsSuch(t *testing.T) {
	whole := enginetest.RandomNetwork(3).ONNX()
	if _, err := onnx.Read(whole, ""); err != nil {
		t.Fatal(err)
	}
	for size := 1; size < len(whole); size++ {
		if _, err := onnx.Read(whole[:size], ""); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut to %d of %d bytes: got %v", size, len(whole), err)
		}
	}
}

// weightOnly is a model whose output is its one weight, named w.
func weightOnly(weight message) []byte {
	return enginetest.ModelOf(message{}.Bytes(5, weight).Bytes(12, message{}.Text(1, "w")))
}

func TestWrongFilesAreNamedForWhatTheyAre(t *testing.T) {
	for want, content := range map[string][]byte{
		"empty":            nil,
		"ONNX model":       []byte("<!DOCTYPE html><title>404</title>"),
		"does not fill":    weightOnly(enginetest.TensorHeader("w", tensor.Float32, tensor.Shape{1 << 28}).Text(9, "tiny")),
		"beyond the limit": weightOnly(enginetest.TensorHeader("w", tensor.Float32, tensor.Shape{1 << 40, 1 << 40})),
		"negative size":    weightOnly(enginetest.TensorHeader("w", tensor.Float32, tensor.Shape{-2, -2})),
	} {
		_, err := onnx.Read(content, "")
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v, want a plain error with %q", err, want)
		}
	}
}

func TestExternalWeightsComeOnlyFromTheModelsFolder(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "secret")
	dir := filepath.Join(filepath.Dir(outside), "model")
	content := tensor.AsBytes([]float32{9, 1, 2})
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(outside, content, 0o600),
		os.WriteFile(filepath.Join(dir, "weights"), content, 0o600), os.Symlink(outside, filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	read := func(location, offset string) (*graph.Graph, error) {
		return onnx.Read(weightOnly(enginetest.TensorHeader("w", tensor.Float32, tensor.Shape{2}).
			Bytes(13, message{}.Text(1, "location").Text(2, location)).
			Bytes(13, message{}.Text(1, "offset").Text(2, offset))), dir)
	}
	g, err := read("weights", "4")
	if err != nil || !slices.Equal(g.Outputs[0].Floats(), []float32{1, 2}) {
		t.Fatalf("got %v, %v; want the weights 1 and 2", g, err)
	}
	for _, bad := range [][2]string{{"../secret", "0"}, {outside, "0"}, {"link", "0"}, {"absent", "0"}, {"weights", "8"}, {"weights", "-4"}} {
		if _, err := read(bad[0], bad[1]); err == nil || !strings.Contains(err.Error(), "in the model's folder") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

// FuzzRead follows whatever parses through to a run, since shapes and attributes are input too.
func FuzzRead(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(enginetest.RandomNetwork(seed).ONNX())
	}
	conformance, _ := filepath.Glob("/usr/share/libonnx-testdata/data/node/*/model.onnx")
	for _, path := range conformance {
		if g, _ := onnx.ReadFile(path); g != nil && passes.Check(g) == nil {
			data, _ := os.ReadFile(path)
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		source, err := onnx.Read(data, "")
		if err != nil {
			return
		}
		g, _, err := passes.Resolve(source, ops.Operands(source.Inputs))
		if err != nil || !quickToRun(g) {
			return
		}
		runner := plan.Runner{Accelerator: planner{dispatch.Target{Limits: dispatch.Limits{MaxThreads: 256, SharedBytes: 1 << 14, MaxBufferBytes: 1 << 27, Cores: 1}}}}
		var inputs []tensor.Tensor
		for _, v := range g.Inputs {
			inputs = append(inputs, tensor.New(v.Type, v.Shape))
		}
		if err = runner.Add(g, nil); err == nil {
			_, err = runner.Run(inputs)
		}
		if _, isInputs := errors.AsType[graph.BadContent](err); err != nil && !isInputs {
			t.Fatal(err)
		}
	})
}

// planner makes the GPU's plan, and then has the CPU do the work.
type planner struct{ dispatch.Target }

func (p planner) Compile(g *graph.Graph) (plan.Program, error) {
	dispatch.Build(g, p.Target).Layout(256)
	return cpu.Compile(g)
}

func quickToRun(g *graph.Graph) bool {
	values := slices.Clone(g.Inputs)
	for _, n := range g.Nodes {
		if pool, ok := n.Kernel.(ops.Pool); ok && pool.Taps() > 100 {
			return false
		}
		values = append(values, n.Outputs...)
	}
	return !slices.ContainsFunc(values, func(v *graph.Value) bool { return v.Shape.Count() > 1<<16 })
}
