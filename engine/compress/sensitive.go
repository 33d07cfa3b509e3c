package compress

import (
	"context"
	"math"
	"slices"

	"edged/engine"
	"edged/engine/internal/tensor"
)

const (
	judgedSamples = 12
	// harmless is the squared error, as a share of the outputs' own, below which no layer is spared.
	harmless = 1e-3
	// A layer is sensitive if it does this many times the harm of the average one, or this share of all of it.
	sensitiveTimes, sensitiveShare = 4, 0.25
	// floatShare is the part of the weights that may stay in float32. Each 1% of them adds 3% to the file.
	floatShare = 0.002
)

// judge tells how far a rewritten model's outputs are from the original's.
type judge struct {
	samples [][]engine.Tensor
	want    [][]tensor.Tensor
}

func newJudge(ctx context.Context, m *Model, samples [][]engine.Tensor) (*judge, error) {
	j := &judge{samples: samples[:min(len(samples), judgedSamples)]}
	return j, probe(ctx, m.graph, m.graph.Outputs, j.samples, func(_ int, outputs []tensor.Tensor) {
		var kept []tensor.Tensor
		for _, t := range outputs {
			kept = append(kept, t.As(tensor.Float32))
		}
		j.want = append(j.want, kept)
	})
}

// harm is the mean over outputs of the squared error, as a share of the output's own variance and at most 1.
func (j *judge) harm(ctx context.Context, m *Model) (harm float64, err error) {
	err = probe(ctx, m.graph, m.graph.Outputs, j.samples, func(sample int, outputs []tensor.Tensor) {
		for i, got := range outputs {
			harm += relativeError(got.As(tensor.Float32).Floats(), j.want[sample][i].Floats()) / float64(len(outputs)*len(j.samples))
		}
	})
	return harm, err
}

func relativeError(got, want []float32) float64 {
	if len(got) != len(want) {
		return 1
	}
	var wrong, sum, squares float64
	for i, w := range want {
		if w != got[i] {
			wrong += float64(got[i]-w) * float64(got[i]-w)
		}
		if !math.IsInf(float64(w), 0) {
			sum, squares = sum+float64(w), squares+float64(w)*float64(w)
		}
	}
	if len(want) > 1 {
		squares -= sum * sum / float64(len(want))
	}
	if ratio := wrong / max(squares, 1e-30); ratio < 1 {
		return ratio
	}
	return 1
}

// choice is how ranges are clipped, and which layers are spared.
type choice struct {
	power float64
	modes []mode
}

func (q *quantizer) choose(ctx context.Context, samples [][]engine.Tensor) (choice, error) {
	j, err := newJudge(ctx, q.source, samples)
	if err != nil {
		return choice{}, err
	}
	modes := make([]mode, len(q.layers))
	for i, l := range q.layers {
		if !l.isDepthwise() { // which is bound by memory, and has too few weights to average their rounding away
			modes[i] = inBytes
		}
	}
	total, best := math.Inf(1), 0.0
	for _, power := range []float64{2, 3, 8} {
		q.setGrids(power)
		harm, err := j.harm(ctx, q.build(modes))
		if err != nil {
			return choice{}, err
		}
		if harm < total {
			total, best = harm, power
		}
	}
	if q.setGrids(best); total < harmless {
		return choice{best, modes}, nil
	}
	s := search{q, j, modes, max(harmless/2, total*min(sensitiveShare, sensitiveTimes/float64(len(modes))))}
	sensitive, err := s.among(ctx, 0, len(modes), total)
	if err != nil {
		return choice{}, err
	}
	spared, weights := slices.Clone(modes), 0
	for _, l := range q.layers {
		weights += l.weights().Shape.Count()
	}
	room := int(floatShare * float64(weights))
	for _, i := range sensitive {
		if size := q.layers[i].weights().Shape.Count(); size <= room {
			spared[i], room = inFloat, room-size
		} else {
			spared[i] = weightsOnly
		}
	}
	return choice{best, spared}, nil
}

type search struct {
	*quantizer
	judge *judge
	modes []mode
	limit float64
}

// among finds the layers from first up to last that alone do more harm than the limit, given what they do together.
// Harms roughly add, so halving a run of layers finds them in a few trials, where trying each would take minutes.
func (s search) among(ctx context.Context, first, last int, harm float64) (sensitive []int, err error) {
	if harm < s.limit {
		return nil, nil
	} else if last-first == 1 {
		return []int{first}, nil
	}
	middle := (first + last) / 2
	for _, half := range [][2]int{{first, middle}, {middle, last}} {
		only := make([]mode, len(s.modes))
		copy(only[half[0]:half[1]], s.modes[half[0]:])
		part, err := s.judge.harm(ctx, s.build(only))
		if err != nil {
			return nil, err
		}
		found, err := s.among(ctx, half[0], half[1], part)
		if err != nil {
			return nil, err
		}
		sensitive = append(sensitive, found...)
	}
	return sensitive, nil
}
