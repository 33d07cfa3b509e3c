package compress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/engine"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

const (
	// channelStep is how many channels go at a time: kernels work on that many at once, so fewer would save nothing.
	channelStep = 16
	leastKept   = 0.25 // of a bundle
)

// Prune takes whole channels out of the hidden layers, until that share of the arithmetic is gone or no more can go. There is
// no retraining: it takes the channels that the others predict best on the samples, and refits the next layer to do without them.
func (m *Model) Prune(ctx context.Context, samples [][]engine.Tensor, share float64) (*Model, error) {
	pruned := m.clone()
	g := pruned.graph
	bundles := bundlesOf(g)
	switch {
	case isQuantized(g):
		return nil, errQuantized
	case len(bundles) == 0:
		return nil, fmt.Errorf("no layer has %d or more channels that only the next layer reads", 2*channelStep)
	case len(samples) == 0:
		return nil, errNoSamples
	}
	work, total, err := workOf(ctx, g, samples[0])
	if err != nil {
		return nil, err
	}
	blocks, err := observeBlocks(ctx, g, bundles, samples)
	if err != nil {
		return nil, err
	}
	for _, b := range blocks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		b.whole = b.start()
		b.trial = b.whole.clone()
		b.lookAhead()
	}
	saved := allot(blocks, work, share*total)
	if saved == 0 {
		return nil, errors.New("its layers are too narrow to lose channels")
	}
	before := weightsOf(g)
	cut(blocks, linksOf(g))
	pruned.note = fmt.Sprintf("%.0f%% less arithmetic and %.0f%% fewer weights", 100*saved/total, 100-100*weightsOf(g)/before)
	return pruned, nil
}

func weightsOf(g *graph.Graph) (count float64) {
	for _, l := range layersOf(g) {
		count += float64(l.weights().Shape.Count())
	}
	return count
}

// workOf counts each layer's multiplications.
func workOf(ctx context.Context, g *graph.Graph, sample []engine.Tensor) (work map[*graph.Node]float64, total float64, err error) {
	layers, work := layersOf(g), map[*graph.Node]float64{}
	var outputs []value
	for _, l := range layers {
		outputs = append(outputs, l.Outputs[0])
	}
	err = probe(ctx, g, outputs, [][]engine.Tensor{sample}, func(_ int, seen []tensor.Tensor) {
		for i, l := range layers {
			work[l.Node] = float64(seen[i].Shape.Count()) / float64(l.outputs()) * float64(l.weights().Shape.Count())
			total += work[l.Node]
		}
	})
	return work, total, err
}

// allot decides how many channels each block loses, taking first those that cost least for the work that they save.
func allot(blocks []*block, work map[*graph.Node]float64, wanted float64) (saved float64) {
	left := map[*bundle]int{}
	for _, b := range blocks {
		left[b.bundle] = b.maker.outputs()
	}
	touched := func(b *bundle) []*graph.Node {
		nodes := append([]*graph.Node{b.maker.Node}, b.between...)
		for _, l := range b.readers {
			nodes = append(nodes, l.Node)
		}
		return nodes
	}
	for saved < wanted {
		var best *block
		var bestPrice float64
		for _, b := range blocks {
			if b.isSpent() {
				continue
			}
			var gain float64
			for _, n := range touched(b.bundle) {
				gain += work[n] / float64(left[b.bundle])
			}
			if best == nil || b.nextLoss/gain < bestPrice {
				best, bestPrice = b, b.nextLoss/gain
			}
		}
		if best == nil {
			break
		}
		for _, n := range touched(best.bundle) {
			gain := work[n] * channelStep / float64(left[best.bundle])
			work[n], saved = work[n]-gain, saved+gain
		}
		best.removed, left[best.bundle] = best.removed+channelStep, left[best.bundle]-channelStep
		best.lookAhead()
	}
	return saved
}

func (b *block) isSpent() bool {
	return float64(b.size-b.removed-channelStep) < leastKept*float64(b.size)
}

func (b *block) lookAhead() {
	if !b.isSpent() {
		b.nextLoss = b.trial.remove(channelStep)
	}
}

// cut refits every reader before it cuts any tensor, since one bundle's reader may be the next one's maker.
func cut(blocks []*block, web links) {
	kept := map[*bundle][]int{}
	for _, b := range blocks {
		s := b.whole
		s.remove(b.removed)
		s.store(web)
		for i, gone := range s.gone {
			if !gone {
				kept[b.bundle] = append(kept[b.bundle], b.first+i)
			}
		}
	}
	for b, channels := range kept {
		slices.Sort(channels)
		b.keep(channels)
	}
}
