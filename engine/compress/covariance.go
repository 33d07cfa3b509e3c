package compress

import (
	"context"
	"math/rand/v2"

	"edged/engine"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

const (
	// widestBlock bounds the cubic cost of choosing among channels. A wider bundle is taken in parts.
	widestBlock = 768
	// observedRows is how many pixels or tokens of each bundle are looked at, over all the samples.
	observedRows = 8192
)

// block is a run of a bundle's channels, and how they vary together where they are read.
type block struct {
	*bundle
	first, size int
	rows        []float32 // until they are summed up
	mean        []float32
	covariance  []float32
	removed     int
	// The trial is one step further than has been decided, which shows what that step would cost.
	whole, trial *surgery
	nextLoss     float64
}

func observeBlocks(ctx context.Context, g *graph.Graph, bundles []bundle, samples [][]engine.Tensor) (blocks []*block, err error) {
	var inputs []value
	var inputOf []int
	for i := range bundles {
		channels := bundles[i].maker.outputs()
		parts := (channels + widestBlock - 1) / widestBlock
		for part := range parts {
			first := channels * part / parts
			blocks, inputOf = append(blocks, &block{bundle: &bundles[i], first: first, size: channels*(part+1)/parts - first}), append(inputOf, i)
		}
		inputs = append(inputs, bundles[i].readers[0].Inputs[0])
	}
	random := rand.New(rand.NewPCG(1, 0))
	err = probe(ctx, g, inputs, samples, func(_ int, seen []tensor.Tensor) {
		for i, b := range blocks {
			b.add(seen[inputOf[i]], max(1, observedRows/len(samples)), random)
		}
	})
	for i := 0; err == nil && i < len(blocks); i++ {
		err = blocks[i].sumUp(ctx)
	}
	return blocks, err
}

func (b *block) add(t tensor.Tensor, most int, random *rand.Rand) {
	before, channels, after := split(t.Shape, b.readers[0].channelAxis(len(t.Shape)))
	numbers := t.Floats()
	for _, pixel := range random.Perm(before * after)[:min(most, before*after)] {
		start := (pixel/after*channels+b.first)*after + pixel%after
		for c := range b.size {
			b.rows = append(b.rows, numbers[start+c*after])
		}
	}
}

// sumUp has the engine multiply the rows by themselves, which plain loops would take minutes over.
func (b *block) sumUp(ctx context.Context) error {
	count := len(b.rows) / b.size
	b.mean = make([]float32, b.size)
	for i, x := range b.rows {
		b.mean[i%b.size] += x / float32(count)
	}
	for i := range b.rows {
		b.rows[i] -= b.mean[i%b.size]
	}
	shape := tensor.Shape{count, b.size}
	x, e := constant("rows", tensor.Tensor{Type: tensor.Float32, Shape: shape}), editor{opset: leastOpset}
	product := e.add("Gemm", graph.Attrs{"transA": 1, "alpha": 1 / float32(max(count, 1))}, x, x)
	sample := []engine.Tensor{{Type: engine.Float32, Shape: shape, Data: tensor.AsBytes(b.rows)}}
	b.rows = nil
	return probe(ctx, &graph.Graph{Inputs: []value{x}, Nodes: e.nodes}, []value{product}, [][]engine.Tensor{sample}, func(_ int, seen []tensor.Tensor) {
		b.covariance = seen[0].Clone().Floats()
	})
}
