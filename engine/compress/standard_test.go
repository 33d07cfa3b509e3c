package compress

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edged/engine"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/graph"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// Each rewrite of real models must pass ONNX's checker, and give in ONNX Runtime what it gives in the engine.
func TestRewritesAreStandardONNX(t *testing.T) {
	testenv.Shared(t, "images")
	var cases, names []string
	for name, smaller := range map[string][]int{"mnist": nil, "ultraface-slim-320": nil, "mobilenet_v3": {1, 3, 160, 160}, "vit_small_random": nil} {
		dir := filepath.Dir(testenv.Tool(t, "models/"+name+"/input.npy"))
		a := must(npy.ReadFile(filepath.Join(dir, "input.npy")))(t)
		samples := [][]engine.Tensor{{{Type: engine.DataType(a.Type), Shape: a.Shape, Data: a.Data}}}
		m := must(Open(filepath.Join(dir, "model.onnx")))(t)
		if d := distance(t, write(t, m), filepath.Join(dir, "model.onnx"), samples[0]); d > 1e-4 {
			t.Errorf("opening %s changed it by %g", name, d)
		}
		rewrites := map[string]*Model{"fp16": must(m.Halve())(t), "int8": must(m.Quantize(t.Context(), samples))(t)}
		if name != "mnist" {
			rewrites["pruned"] = must(m.Prune(t.Context(), samples, 0.1))(t)
		}
		if smaller != nil {
			rewrites["resized"] = must(m.Resize(a.Shape, smaller, true))(t)
		}
		for kind, rewritten := range rewrites {
			path := write(t, rewritten)
			out := firstOutput(t, path, samples[0])
			must(0, npy.WriteFile(filepath.Join(filepath.Dir(path), "input.npy"), a))(t)
			must(0, npy.WriteFile(filepath.Join(filepath.Dir(path), "0.npy"), npy.Array{Type: string(out.Type), Shape: out.Shape, Data: out.Data}))(t)
			cases, names = append(cases, filepath.Dir(path)), append(names, name+" "+kind)
		}
	}
	check := exec.Command(testenv.Tool(t, "python/bin/python"), append([]string{filepath.Join(testenv.Root(), "scripts/check_onnx.py")}, cases...)...)
	check.Stderr = t.Output()
	printed, err := check.Output()
	cosines := strings.Fields(string(printed))
	if err != nil {
		t.Fatalf("%s: %v", names[min(len(cosines), len(names)-1)], err)
	}
	for i, name := range names {
		if cosine := must(strconv.ParseFloat(cosines[i], 64))(t); !(cosine > 0.99) {
			t.Errorf("%s has a cosine of %g with ONNX Runtime", name, cosine)
		}
	}
}

func TestOlderOperatorsKeepTheirMeaning(t *testing.T) {
	m := enginetest.New(6)
	x := m.Op("Pad", graph.Attrs{"pads": []int{0, 0, 1, 0, 0, 0, 0, 1}, "value": float32(0.3)}, m.Input(1, 4, 5, 5))
	x = m.Op("Upsample", graph.Attrs{"scales": []float32{1, 1, 2, 2}, "mode": "linear"}, m.Op("Clip", graph.Attrs{"max": float32(0.5)}, x))
	x = m.Op("Softmax", nil, m.Op("Slice", graph.Attrs{"starts": []int{1}, "ends": []int{9}, "axes": []int{2}}, x))
	x = m.Op("ReduceSum", graph.Attrs{"axes": []int{2}}, m.Op("Unsqueeze", graph.Attrs{"axes": []int{0}}, m.Op("Squeeze", graph.Attrs{"axes": []int{0}}, x)))
	m.Output(x)
	for _, n := range m.Nodes {
		n.Opset = 8
	}
	original, sample := write(t, &Model{graph: &m.Graph}), randomSamples(1, 1, 4, 5, 5)[0]
	raised := write(t, must(Open(original))(t))
	for _, n := range must(onnx.ReadFile(raised))(t).Nodes {
		if n.Opset != leastOpset || n.Op == "Upsample" || n.Attrs.Has("axes") || n.Attrs.Has("pads") {
			t.Errorf("%v is still of opset %d, with %v", n, n.Opset, n.Attrs)
		}
	}
	if d := distance(t, raised, original, sample); !(d < 1e-6) {
		t.Errorf("off by %g", d)
	}
}

func TestMetadataAndTheNamesOfSizesAreKept(t *testing.T) {
	m := enginetest.New(7)
	m.Output(m.Dense(m.Input(1, 64), 8)).Inputs[0].Shape = []int{-1, 64}
	metadata := enginetest.Message{}.Bytes(14, enginetest.Message{}.Text(1, "names").Text(2, "cat, dog"))
	path := filepath.Join(t.TempDir(), "model.onnx")
	must(0, os.WriteFile(path, append(m.ONNX(), metadata...), 0o600))(t)
	written := string(must(os.ReadFile(write(t, must(must(Open(path))(t).Halve())(t))))(t))
	if !strings.Contains(written, string(metadata)) || !strings.Contains(written, string(enginetest.Message{}.Bytes(1, enginetest.Message{}.Text(2, "n")))) {
		t.Errorf("the copy lost them: %.300q", written)
	}
}
