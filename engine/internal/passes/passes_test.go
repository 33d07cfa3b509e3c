package passes_test

import (
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// outline describes the nodes that are left, such as "Conv+residual+activation Softmax".
func outline(t *testing.T, m *enginetest.Model) string {
	t.Helper()
	g, err := enginetest.Optimized(&m.Graph, m.Feed)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, n := range g.Nodes {
		word := n.Op
		if conv, ok := n.Kernel.(ops.Conv); ok {
			word = "Conv"
			if n.Input(ops.ConvResidual) != nil {
				word += "+residual"
			}
			if slices.ContainsFunc(conv.Then, func(a ops.Activation) bool { return a.Kind != ops.Residual }) {
				word += "+activation"
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestWhatIsLeftAfterThePasses(t *testing.T) {
	type model = *enginetest.Model
	for _, c := range []struct {
		name  string
		build func(m model, x *graph.Value)
		want  string
	}{
		{"a residual block adds in its longer branch", func(m model, x *graph.Value) {
			long := m.BatchNorm(m.Conv(m.Op("Relu", nil, m.BatchNorm(m.Conv(x, 8, 3, nil))), 8, 3, nil))
			m.Output(m.Op("Relu", nil, m.Op("Add", nil, m.BatchNorm(m.Conv(x, 8, 1, nil)), long)))
		}, "Conv+activation Conv Conv+residual+activation"},
		{"a dense layer takes its bias and activation", func(m model, x *graph.Value) {
			product := m.Op("MatMul", nil, m.Op("Flatten", nil, x), m.Random(-1, 1, 100, 7))
			m.Output(m.Op("Relu", nil, m.Op("Add", nil, product, m.Random(-1, 1, 7))))
		}, "Flatten Conv+activation"},
		{"arithmetic on shapes is folded", func(m model, x *graph.Value) {
			batch := m.Op("Gather", nil, m.Op("Shape", nil, m.Op("Exp", nil, x)), m.Ints(0))
			m.Output(m.Op("Reshape", nil, x, m.Op("Concat", graph.Attrs{"axis": 0}, batch, m.Ints(-1))))
		}, "Reshape"},
		{"a result with another reader is not fused away", func(m model, x *graph.Value) {
			y := m.Conv(x, 4, 1, nil)
			m.Output(m.Op("Relu", nil, y), y)
		}, "Conv Relu"},
		{"nothing moves ahead of an activation", func(m model, x *graph.Value) {
			m.Output(m.Op("Add", nil, m.BatchNorm(m.Op("Relu", nil, m.Conv(x, 4, 1, nil))), x))
		}, "Conv+activation BatchNormalization BatchNormalization Add"},
		{"spelt-out functions are recognised", func(m model, x *graph.Value) {
			ramp := m.Op("Clip", nil, m.Op("Add", nil, x, m.Scalar(3)), m.Scalar(0), m.Scalar(6))
			m.Output(m.Gelu(x), m.SiLU(x), m.Op("Div", nil, m.Op("Mul", nil, ramp, x), m.Scalar(6)), m.LayerNorm(x))
		}, "Gelu SiLU HardSwish LayerNormalization"},
		{"a function that differs only far out is not mistaken for one", func(m model, x *graph.Value) {
			m.Output(m.Op("Mul", nil, m.Op("Min", nil, x, m.Scalar(5e4)), m.Op("Sigmoid", nil, x)))
		}, "Min Sigmoid Mul"},
		{"attention is one node", func(m model, x *graph.Value) {
			m.Output(m.SelfAttention(m.Reshape(x, 1, 10, 10), 2, 4, m.Random(-1, 0, 10)))
		}, "Reshape Conv Reshape Transpose Conv Reshape Transpose Conv Reshape Transpose Attention Transpose Reshape Conv"},
		{"a quantised layer makes no round trip through integers", func(m model, x *graph.Value) {
			scale := m.Scalar(0.1)
			m.Output(m.Op("DequantizeLinear", nil, m.Op("QuantizeLinear", nil, m.Conv(x, 4, 1, nil), scale), scale))
		}, "Conv+activation"},
		{"what is quantised is not quantised again", func(m model, x *graph.Value) {
			pooled := m.Op("MaxPool", graph.Attrs{"kernel_shape": []int{2, 2}}, m.Requantize(x, 0.1, 7))
			m.Output(m.Conv(m.Requantize(pooled, 0.1, 7), 4, 1, nil), m.Conv(m.Requantize(pooled, 0.1, 8), 4, 1, nil))
		}, "QuantizeLinear MaxPool Conv QuantizeLinear Conv"},
		{"zeros around a convolution's input become its padding", func(m model, x *graph.Value) {
			m.Output(m.Conv(m.Op("Pad", nil, x, m.Ints(0, 0, 1, 0, 0, 0, 1, 2)), 4, 3, nil))
		}, "Conv"},
		{"an unknown operator that nothing reads does no harm", func(m model, x *graph.Value) {
			m.Op("Mystery", nil, x)
			m.Output(m.Op("Relu", nil, x))
		}, "Relu"},
	} {
		m := enginetest.New(1)
		c.build(m, m.Input(1, 4, 5, 5))
		if got := outline(t, m); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFoldingCannotBeMadeToFillMemory(t *testing.T) {
	m := enginetest.New(1)
	huge := m.Op("Add", nil, m.Random(0, 1, 16384, 1), m.Random(0, 1, 1, 16384))
	m.Output(m.Op("Add", nil, huge, m.Input(1)))
	if _, err := enginetest.Optimized(&m.Graph, m.Feed); err == nil || !strings.Contains(err.Error(), "the limit on constants") {
		t.Errorf("got %v, want the limit on folding", err)
	}
}
