package compress

import (
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// residualNet ends as old classifiers do, in a pool of its last feature map's size.
func residualNet() *enginetest.Model {
	m := enginetest.New(1)
	relu := func(x value) value { return m.Op("Relu", nil, x) }
	x := m.Op("MaxPool", graph.Attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 2}}, relu(m.BatchNorm(m.Conv(m.Input(1, 3, 16, 16), 64, 3, nil))))
	x = relu(m.Op("Add", nil, x, m.Conv(relu(m.BatchNorm(m.Conv(x, 64, 3, nil))), 64, 3, nil)))
	return m.Output(m.Dense(m.Op("Flatten", nil, m.Op("AveragePool", graph.Attrs{"kernel_shape": []int{8, 8}}, x)), 10))
}

func TestRandomNetworksSurviveOpeningAndWriting(t *testing.T) {
	for seed := range uint64(30) {
		m := enginetest.RandomNetwork(seed)
		original := m.File(t)
		var sample []engine.Tensor
		for _, in := range m.Feed {
			sample = append(sample, engine.Tensor{Type: engine.DataType(in.Type), Shape: in.Shape, Data: in.Data})
		}
		if d := distance(t, write(t, must(Open(original))(t)), original, sample); d > 1e-4 {
			t.Errorf("seed %d: off by %g", seed, d)
		}
	}
}

func TestHalvesAndBytesAreSmallAndClose(t *testing.T) {
	original, samples := residualNet().File(t), randomSamples(9, 1, 3, 16, 16)
	m := must(Open(original))(t)
	for name, c := range map[string]struct {
		model          *Model
		size, distance float64
	}{"fp16": {must(m.Halve())(t), 0.51, 1e-3}, "int8": {must(m.Quantize(t.Context(), samples[1:]))(t), 0.27, 0.02}} {
		path := write(t, c.model)
		if size, d := sizeOf(t, path)/sizeOf(t, original), distance(t, path, original, samples[0]); size > c.size || d > c.distance || d == 0 {
			t.Errorf("%s has %.3f of the size and is off by %g", name, size, d)
		}
	}
	if d := distance(t, write(t, m), original, samples[0]); d > 1e-5 {
		t.Errorf("the rewrites changed their source by %g", d)
	}
}

func TestALayerWhoseInputHasOutliersStaysInFloat(t *testing.T) {
	m := enginetest.New(2)
	x := m.Input(1, 8, 64)
	for range 3 {
		x = m.Dense(x, 64)
	}
	// One channel is huge and the next layer ignores it, as in many transformers. A range that holds it holds nothing else.
	gains, weights := m.Random(1, 1, 64), m.Random(-0.2, 0.2, 64, 64)
	gains.Floats()[0] = 3000
	clear(weights.Floats()[:64])
	sensitive := m.Op("MatMul", nil, m.Op("Mul", nil, x, gains), weights)
	original, samples := m.Output(m.Dense(sensitive, 64)).File(t), randomSamples(9, 1, 8, 64)
	q := must(must(Open(original))(t).Quantize(t.Context(), samples[1:]))(t)
	if d := distance(t, write(t, q), original, samples[0]); q.String() != "4 of 5 layers in int8; in float: "+sensitive.Name || d > 0.03 {
		t.Errorf("%v: off by %g", q, d)
	}
}

func TestAHeadOfScoresIsSparedThoughItIsJoinedToLargeBoxes(t *testing.T) {
	m := enginetest.New(2)
	x := m.Dense(m.Dense(m.Input(1, 8, 64), 64), 64)
	gains, weights := m.Random(1, 1, 64), m.Random(-0.5, 0.5, 64, 64)
	gains.Floats()[0] = 3000
	clear(weights.Floats()[:64])
	logits := m.Op("MatMul", nil, m.Op("Mul", nil, x, gains), weights)
	boxes := m.Op("Add", nil, m.Dense(x, 64), m.Random(0, 640, 8, 64))
	joined := m.Op("Concat", graph.Attrs{"axis": 2}, boxes, m.Op("Sigmoid", nil, logits))
	original := m.Output(m.Transpose(joined, 0, 2, 1)).File(t)
	q := must(must(Open(original))(t).Quantize(t.Context(), randomSamples(8, 1, 8, 64)))(t)
	if q.String() != "3 of 4 layers in int8; in float: "+logits.Name || len(q.graph.Outputs) != 1 {
		t.Errorf("got %v, with %d outputs", q, len(q.graph.Outputs))
	}
}

// twins makes the second half of a layer's output channels repeat the first, so that half of them can go at no cost.
func twins(m *enginetest.Model, layerOutput value) value {
	for _, n := range m.Nodes[len(m.Nodes)-2:] {
		for _, v := range n.Inputs {
			if isFloats(v) && n.Op == "Conv" && n.Outputs[0] == layerOutput || isFloats(v) && n.Op == "Add" {
				copy(v.Data[len(v.Data)/2:], v.Data)
			} else if isFloats(v) && n.Op == "MatMul" {
				for row := range slices.Chunk(v.Floats(), v.Shape[1]) {
					copy(row[len(row)/2:], row)
				}
			}
		}
	}
	return layerOutput
}

func TestPruningRemovesChannelsThatOthersPredict(t *testing.T) {
	for name, c := range map[string]struct {
		shape []int
		build func(m *enginetest.Model, x value) value
	}{
		"convolutions": {[]int{1, 32, 12, 12}, func(m *enginetest.Model, x value) value {
			return m.Conv(m.SiLU(twins(m, m.Conv(m.Op("Relu", nil, x), 64, 3, nil))), 32, 3, nil)
		}},
		"through a depthwise one": {[]int{1, 32, 12, 12}, func(m *enginetest.Model, x value) value {
			x = m.Op("Relu", nil, twins(m, m.Conv(m.Op("Relu", nil, x), 64, 1, nil)))
			return m.Conv(m.Op("Relu", nil, twins(m, m.Conv(x, 64, 3, graph.Attrs{"group": 64}))), 32, 1, nil)
		}},
		"a transformer's perceptron": {[]int{1, 100, 48}, func(m *enginetest.Model, x value) value {
			return m.Dense(m.Gelu(twins(m, m.Dense(x, 64))), 48)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := enginetest.New(3)
			original, samples := m.Output(c.build(m, m.Input(c.shape...))).File(t), randomSamples(9, c.shape...)
			pruned := must(must(Open(original))(t).Prune(t.Context(), samples[1:], 0.5))(t)
			path := write(t, pruned)
			if size, d := sizeOf(t, path)/sizeOf(t, original), distance(t, path, original, samples[0]); size > 0.55 || d > 0.02 {
				t.Errorf("%v: %.2f of the size, and off by %g", pruned, size, d)
			}
		})
	}
}

func TestResizing(t *testing.T) {
	from, to := []int{1, 3, 16, 16}, []int{1, 3, 12, 12}
	original := residualNet().File(t)
	m := must(Open(original))(t)
	if out := firstOutput(t, write(t, must(m.Resize(from, to, false))(t)), randomSamples(1, to...)[0]); !slices.Equal(out.Shape, []int{1, 10}) {
		t.Errorf("the smaller model answers %v", out.Shape)
	}
	grey := []engine.Tensor{{Type: engine.Float32, Shape: from, Data: enginetest.New(0).Random(0.5, 0.5, from...).Data}}
	if d := distance(t, write(t, must(m.Resize(from, to, true))(t)), original, grey); d == 0 || d > 0.1 {
		t.Errorf("with the resizing inside, it is off by %g on a flat image", d)
	}
}

func TestWhatIsNotPossibleSaysWhy(t *testing.T) {
	from, to := []int{1, 3, 8, 8}, []int{1, 3, 6, 6}
	open := func(build func(m *enginetest.Model, x value) value) *Model {
		m := enginetest.New(4)
		return must(Open(m.Output(build(m, m.Input(from...))).File(t)))(t)
	}
	flat := open(func(m *enginetest.Model, x value) value { return m.Dense(m.Reshape(x, 1, 192), 4) })
	dense := open(func(m *enginetest.Model, x value) value { return m.Conv(x, 4, 3, nil) })
	bare := open(func(m *enginetest.Model, x value) value { return m.Op("Relu", nil, x) })
	quantized := open(func(m *enginetest.Model, x value) value { return m.QuantizedConv(x, 4, 3, 1) })
	samples, ctx := randomSamples(2, from...), t.Context()
	refusal := func(_ *Model, err error) error { return err }
	for _, c := range []struct {
		err  error
		want string
	}{
		{refusal(flat.Resize(from, to, false)), "built for one size"},
		{refusal(dense.Resize(from, to, true)), "its outputs would change"},
		{refusal(flat.Prune(ctx, samples, 0.5)), "no layer has 32 or more channels"},
		{refusal(flat.Quantize(ctx, nil)), "needs samples"},
		{refusal(bare.Quantize(ctx, samples)), "no convolution or dense layer"},
		{refusal(bare.Halve()), "no float32 weights"},
		{refusal(quantized.Quantize(ctx, samples)), "quantised already"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
}

func TestARangeClipsARareExtremeButNotACommonOne(t *testing.T) {
	var s spread
	bulk := enginetest.New(5).Random(-1, 3, 1, 1, 1<<20)
	bulk.Floats()[0] = 12
	s.add(bulk.Tensor, 1)
	if g := s.fit(2); 255*g.step > 12 || 255*g.step < 4 {
		t.Errorf("with one extreme, the range is %g wide", 255*g.step)
	}
	s.add(tensor.Of(tensor.Float32, tensor.Shape{1, 1, 1000}, slices.Repeat([]float32{12}, 1000)...), 1)
	if g := s.fit(2); g.step*float32(127-int(g.zero)) < 11 {
		t.Errorf("with many, it ends at %g", g.step*float32(127-int(g.zero)))
	}
}
