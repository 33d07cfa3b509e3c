package compress

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// branching has layers before an If, and within one of its branches beside an operator whose form has since changed.
func branching() *graph.Graph {
	const opset = 11
	then, otherwise := enginetest.New(1), enginetest.New(2)
	pooled := then.Op("GlobalAveragePool", nil, then.Conv(then.Input(1, 32, 8, 8), 32, 3, nil))
	then.Output(then.Op("Unsqueeze", graph.Attrs{"axes": []int{2}}, then.Op("Squeeze", graph.Attrs{"axes": []int{3}}, pooled)))
	otherwise.Output(otherwise.Op("GlobalMaxPool", nil, otherwise.Input(1, 32, 8, 8)))

	m := enginetest.New(3)
	x := m.Conv(m.Op("Relu", nil, m.Conv(m.Input(1, 3, 8, 8), 32, 3, nil)), 32, 3, nil)
	condition := m.Op("Greater", nil, m.Op("ReduceMax", graph.Attrs{"keepdims": 0}, x), m.Scalar(0))
	y := &graph.Value{Name: "y", Tensor: tensor.Tensor{Type: tensor.Float32, Shape: tensor.Shape{1, 32, 1, 1}}}
	m.Nodes = append(m.Nodes, graph.If("choice", condition, []value{x}, []value{y}, &then.Graph, &otherwise.Graph))
	for _, n := range m.AllNodes() {
		n.Opset = opset
	}
	return &m.Output(y).Graph
}

func TestRewritesKeepBodiesWhole(t *testing.T) {
	testenv.Shared(t, "images") // ONNX Runtime is installed only where these are
	original, samples := write(t, &Model{graph: branching()}), randomSamples(8, 1, 3, 8, 8)
	m := must(Open(original))(t)
	arguments := []string{filepath.Join(testenv.Root(), "scripts/check_onnx.py")}
	for kind, rewritten := range map[string]*Model{
		"opened": m,
		"fp16":   must(m.Halve())(t),
		"int8":   must(m.Quantize(t.Context(), samples))(t),
		"pruned": must(m.Prune(t.Context(), samples, 0.05))(t),
	} {
		path, input := write(t, rewritten), samples[0][0]
		if d := distance(t, path, original, samples[0]); !(d < 0.1) {
			t.Errorf("%s is off by %g", kind, d)
		}
		out, dir := firstOutput(t, path, samples[0]), filepath.Dir(path)
		must(0, npy.WriteFile(filepath.Join(dir, "input.npy"), npy.Array{Type: string(input.Type), Shape: input.Shape, Data: input.Data}))(t)
		must(0, npy.WriteFile(filepath.Join(dir, "0.npy"), npy.Array{Type: string(out.Type), Shape: out.Shape, Data: out.Data}))(t)
		arguments = append(arguments, dir)
	}
	check := exec.Command(testenv.Tool(t, "python/bin/python"), arguments...)
	check.Stderr = t.Output()
	for _, printed := range strings.Fields(string(must(check.Output())(t))) {
		if cosine := must(strconv.ParseFloat(printed, 64))(t); !(cosine > 0.999) {
			t.Errorf("a rewrite has a cosine of %g with ONNX Runtime", cosine)
		}
	}
}
