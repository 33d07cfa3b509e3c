package compress

import (
	"context"
	"math"

	"edged/engine"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// spread is how the elements of one value were distributed over the samples.
type spread struct {
	// counts is indexed by the top bits of a float, which spaces the bins by size and needs no range beforehand.
	counts [1 << 15]uint32
	sums   []float64 // of each channel
	pixels int       // in each of those sums
}

const binShift = 17

func (s *spread) add(t tensor.Tensor, axis int) {
	before, channels, after := split(t.Shape, axis)
	if s.sums == nil {
		s.sums = make([]float64, channels)
	}
	numbers := t.Floats()
	for row := range before * channels {
		var sum float32
		for _, x := range numbers[row*after:][:after] {
			s.counts[math.Float32bits(x)>>binShift]++
			sum += x
		}
		s.sums[row%channels] += float64(sum)
	}
	s.pixels += before * after
}

// observe measures the input of every layer.
func observe(ctx context.Context, g *graph.Graph, layers []layer, samples [][]engine.Tensor) (map[value]*spread, error) {
	inputs, spreads, readers := inputsOf(layers), map[value]*spread{}, map[value]layer{}
	for _, l := range layers {
		spreads[l.Inputs[0]], readers[l.Inputs[0]] = &spread{}, l
	}
	return spreads, probe(ctx, g, inputs, samples, func(_ int, seen []tensor.Tensor) {
		for i, v := range inputs {
			spreads[v].add(seen[i], readers[v].channelAxis(len(seen[i].Shape)))
		}
	})
}

// grid is 256 evenly spaced numbers, one of which is zero.
type grid struct {
	step float32
	zero int8
}

// fit chooses the grid with the least error, raised to a power. At 2 it clips rare extremes for finer steps; higher powers clip less.
func (s *spread) fit(power float64) grid {
	type bin struct{ centre, count float64 }
	var bins []bin
	var lowest, highest float64
	for i, count := range s.counts {
		centre := float64(math.Float32frombits(uint32(i)<<binShift | 1<<(binShift-1)))
		if count > 0 && math.Abs(centre) > 1e-30 && math.Abs(centre) < 1e30 { // zero is always exact, and the huge are masks
			bins = append(bins, bin{centre, float64(count)})
			lowest, highest = min(lowest, centre), max(highest, centre)
		}
	}
	if bins == nil {
		return grid{step: 1}
	}
	cost := func(low, high float64) (total float64) {
		rounding := math.Pow((high-low)/510, power) / (power + 1)
		for _, b := range bins {
			if beyond := max(low-b.centre, b.centre-high); beyond > 0 {
				total += b.count * math.Pow(beyond, power)
			}
			total += b.count * rounding
		}
		return total
	}
	const tries, narrowing = 48, 0.93
	low, high := lowest, highest
	for range 2 { // each end in turn
		for i, shrink := 0, 1.01; i < tries; i, shrink = i+1, shrink*narrowing {
			if cost(low, highest*shrink) < cost(low, high) {
				high = highest * shrink
			}
			if cost(lowest*shrink, high) < cost(low, high) {
				low = lowest * shrink
			}
		}
	}
	step := (high - low) / 255
	return grid{float32(step), int8(math.Round(-low/step) - 128)}
}
