package compress

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"edged/engine"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Quantize stores weights as int8 with a scale for each channel, and rounds each layer's input to int8 in a range
// that is calibrated on the samples, in the QDQ form. The few layers that do most of the harm stay in float.
func (m *Model) Quantize(ctx context.Context, samples [][]engine.Tensor) (*Model, error) {
	q := &quantizer{source: m, layers: layersOf(m.graph), weights: map[int]*byteWeights{}}
	switch {
	case isQuantized(m.graph):
		return nil, errQuantized
	case len(q.layers) == 0:
		return nil, errors.New("the model has no convolution or dense layer with float32 weights")
	case len(samples) == 0:
		return nil, errNoSamples
	}
	var err error
	if q.spreads, err = observe(ctx, m.graph, q.layers, samples); err != nil {
		return nil, err
	}
	if len(m.choice.modes) != len(q.layers) {
		judged := *q
		judged.source = m.inParts()
		*m.choice, err = judged.choose(ctx, samples)
		if err != nil {
			return nil, err
		}
	}
	q.setGrids(m.choice.power)
	quantized := q.build(m.choice.modes)
	quantized.note = q.describe(m.choice.modes)
	return quantized, nil
}

var errNoSamples = errors.New("it needs samples to calibrate on")

// mode is how much of a layer is quantised.
type mode int

const (
	inFloat mode = iota
	weightsOnly
	inBytes
)

type quantizer struct {
	source  *Model
	layers  []layer
	spreads map[value]*spread
	grids   []grid // of each layer's input
	weights map[int]*byteWeights
}

type byteWeights struct {
	codes, scales value
	drift         []float32 // the mean that rounding takes from each output channel
}

func (q *quantizer) setGrids(power float64) {
	fitted := map[value]grid{}
	for v, s := range q.spreads {
		fitted[v] = s.fit(power)
	}
	q.grids = q.grids[:0]
	for _, l := range q.layers {
		q.grids = append(q.grids, fitted[l.Inputs[0]])
	}
}

func (q *quantizer) byteWeights(i int) *byteWeights {
	if q.weights[i] != nil {
		return q.weights[i]
	}
	l := q.layers[i]
	w, input := l.weights(), q.spreads[l.Inputs[0]]
	numbers, scales, drift := w.Floats(), make([]float32, l.outputs()), make([]float32, l.outputs())
	l.eachWeight(func(at, out, _, _ int) { scales[out] = max(scales[out], numbers[at]/127, -numbers[at]/127) })
	for out, scale := range scales {
		// Runtimes hold the bias as an int32 of this scale times the input's, which a dead channel's would overflow.
		scales[out] = max(scale, slices.Max(scales)/(1<<12), 1e-12)
	}
	codes := make([]int8, len(numbers))
	l.eachWeight(func(at, out, in, _ int) {
		codes[at] = int8(math.RoundToEven(float64(numbers[at] / scales[out])))
		if mean := input.sums[in] / float64(input.pixels); math.Abs(mean) < math.MaxFloat32 {
			drift[out] += (numbers[at] - float32(codes[at])*scales[out]) * float32(mean)
		}
	})
	q.weights[i] = &byteWeights{constant(w.Name, tensor.Of(tensor.Int8, w.Shape, codes...)), floats(w.Name+".scale", tensor.Shape{len(scales)}, scales...), drift}
	return q.weights[i]
}

func (q *quantizer) build(modes []mode) *Model {
	m := q.source.clone()
	layers, web := layersOf(m.graph), linksOf(m.graph)
	index, rounding, shared := map[*graph.Node]int{}, map[value]grid{}, map[value]bool{}
	for i, l := range layers {
		if index[l.Node] = i; modes[i] != inFloat {
			l.shift(q.byteWeights(i).drift, web)
		}
		// A feature map is then kept as bytes only: every reader takes those, and a pool before it moves them too.
		for v := l.Inputs[0]; modes[i] == inBytes; v = web.maker[v].Inputs[0] {
			rounding[v], shared[v] = q.grids[i], l.Op == "Conv"
			if pool := web.maker[v]; pool == nil || pool.Op != "MaxPool" || web.onlyReader(pool.Inputs[0]) == nil {
				break
			}
		}
	}
	rounded := map[value]value{}
	rebuild(m.graph, func(e *editor, n *graph.Node) *graph.Node {
		i, isLayer := index[n]
		for slot, v := range n.Inputs {
			g, wanted := rounding[v]
			if !wanted || isLayer && modes[i] != inBytes || !isLayer && !shared[v] {
				continue
			}
			if rounded[v] == nil {
				step, zero := floats(v.Name+".scale", tensor.Shape{}, g.step), constant(v.Name+".zero", tensor.Of(tensor.Int8, tensor.Shape{}, g.zero))
				rounded[v] = e.add("DequantizeLinear", nil, e.add("QuantizeLinear", nil, v, step, zero), step, zero)
			}
			n.Inputs[slot] = rounded[v]
		}
		if isLayer && modes[i] != inFloat {
			w := q.byteWeights(i)
			n.Inputs[1] = e.add("DequantizeLinear", graph.Attrs{"axis": layers[i].out}, w.codes, w.scales, constant(w.codes.Name+".zero", tensor.New(tensor.Int8, w.scales.Shape)))
		}
		return n
	})
	quantizeTables(m.graph)
	return m
}

// quantizeTables stores embedding tables as int8, with a scale for each row. They are most of a small text model.
func quantizeTables(g *graph.Graph) {
	const leastRows = 1024
	rebuild(g, func(e *editor, n *graph.Node) *graph.Node {
		if n.Op != "Gather" || graph.Attr(n, "axis", 0) != 0 {
			return n
		}
		table, rows := n.Inputs[0], n.Inputs[1]
		if !isFloats(table) || len(table.Shape) != 2 || table.Shape[0] < leastRows || table.Shape[1] < leastWeights {
			return n
		}
		var codes []int8
		var scales []float32
		for row := range slices.Chunk(table.Floats(), table.Shape[1]) {
			scale := max(slices.Max(row), -slices.Min(row), 1e-12) / 127
			for _, x := range row {
				codes = append(codes, int8(math.RoundToEven(float64(x/scale))))
			}
			scales = append(scales, scale)
		}
		// Rows are picked before they are widened, so that the table stays small in memory too.
		picked := e.add("Gather", nil, constant(table.Name, tensor.Of(tensor.Int8, table.Shape, codes...)), rows)
		n.Op, n.Attrs, n.Inputs = "Mul", nil, []value{e.add("Cast", graph.Attrs{"to": tensor.Float32.ONNX()}, picked),
			e.add("Gather", nil, floats(table.Name+".scale", tensor.Shape{len(scales), 1}, scales...), rows)}
		return n
	})
}

func (q *quantizer) describe(modes []mode) string {
	const mostNamed = 3
	var spared []string
	total := 0
	for i, l := range q.layers {
		if l.isDepthwise() {
			continue
		}
		if total++; modes[i] != inBytes {
			spared = append(spared, l.Label())
		}
	}
	note := fmt.Sprintf("%d of %d layers in int8", total-len(spared), total)
	if len(spared) > mostNamed {
		spared = append(spared[:mostNamed], "...")
	}
	if spared != nil {
		note += "; in float: " + strings.Join(spared, ", ")
	}
	return note
}
