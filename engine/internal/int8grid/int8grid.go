// Package int8grid finds the 8-bit integers in a quantised model, which reaches the back ends written in floats.
package int8grid

import (
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Grid says that every element of a value is Step * (q - Zero) for some int8 q. Zero is an int8 too.
type Grid struct {
	Step float32
	Zero int
}

// multiples are the numbers step*k for whole k from low to high. With a step of zero, nothing is known.
type multiples struct{ step, low, high float32 }

func (m multiples) after(a ops.Activation) multiples {
	switch {
	case a.Kind == ops.Quantize:
		return multiples{1, a.B, a.C}
	case a.Kind == ops.Affine && a.B == 0 && a.A > 0:
		return multiples{m.step * a.A, m.low, m.high}
	case a.Kind == ops.Affine && a.A == 1 && m.step == 1 && float64(a.B) == math.Round(float64(a.B)):
		return multiples{1, m.low + a.B, m.high + a.B}
	case a.Kind == ops.Clamp && a.A == 0 && a.B >= m.step*m.high:
		return m
	}
	return multiples{}
}

// Grids lists the values of an optimised graph that lie on one.
func Grids(g *graph.Graph) map[*graph.Value]Grid {
	known, grids := make(map[*graph.Value]multiples, len(g.Nodes)), map[*graph.Value]Grid{}
	for _, n := range g.Nodes {
		var m multiples
		var then ops.Epilogue
		switch k := n.Kernel.(type) {
		case ops.Conv:
			then = k.Then
		case ops.Elementwise:
			if then = k.Then; k.Op == ops.Copy {
				m = known[n.Inputs[0]]
			}
		case ops.Pool:
			if k.Max {
				m = known[n.Inputs[0]]
			}
		case ops.View, ops.Strided:
			m = known[n.Inputs[0]]
		}
		for _, step := range then {
			m = m.after(step)
		}
		if known[n.Outputs[0]] = m; m.step > 0 && m.low <= 0 && m.high >= 0 && m.high-m.low <= 255 && m.low >= -255 {
			grids[n.Outputs[0]] = Grid{m.step, -128 - int(m.low)}
		}
	}
	return grids
}

// Steps returns, for each output channel of a convolution's weights, a number of which all that
// channel's weights are multiples, by -128 to 127. It returns nil if some channel has none.
func Steps(weights *graph.Value) []float32 {
	if hollow, quantised := tensor.IsHollow(weights.Data); quantised {
		return slices.Repeat([]float32{1}, weights.Shape[0])
	} else if hollow || !weights.IsConstant() {
		return nil
	}
	steps, depth := make([]float32, weights.Shape[0]), weights.Shape[1:].Count()
	for channel := range steps {
		if steps[channel] = stepOf(weights.Floats()[channel*depth:][:depth]); steps[channel] == 0 {
			return nil
		}
	}
	return steps
}

func stepOf(filter []float32) float32 {
	var largest float32
	for _, w := range filter {
		largest = max(largest, w, -w)
	}
	if largest == 0 {
		return 1
	}
	for count := float32(128); count >= 1; count-- {
		if step := largest / count; allMultiples(filter, step, math.MaxInt8) {
			return step
		}
	}
	return 0
}

func allMultiples(filter []float32, step float32, greatest float64) bool {
	for _, w := range filter {
		k := float64(w / step)
		if isWhole := math.Abs(k-math.RoundToEven(k)) <= 1e-4 && k < greatest+0.5; !isWhole {
			return false
		}
	}
	return true
}

// OfWeights finds the one grid of constant weights that were quantised with a zero point, as TFLite's uint8 ones are.
// Its Step is zero if they have none.
func OfWeights(weights *graph.Value) Grid {
	if hollow, _ := tensor.IsHollow(weights.Data); hollow || !weights.IsConstant() {
		return Grid{}
	}
	all := weights.Floats()
	least, greatest := min(slices.Min(all), 0), max(slices.Max(all), 0)
	for count := float32(255); count >= 1 && greatest > least; count-- {
		if step := (greatest - least) / count; allMultiples(all, step, 255) {
			return Grid{step, math.MinInt8 - Multiple(least, step)}
		}
	}
	return Grid{}
}

// Multiple returns how many steps a weight is.
func Multiple(weight, step float32) int { return int(math.RoundToEven(float64(weight / step))) }

// Byte returns a weight as a multiple of its channel's step.
func Byte(weight, step float32) int8 { return int8(Multiple(weight, step)) }

// KnownSteps is Steps, for weights that may be a placeholder of the store.
func KnownSteps(store *derived.Store, weights *graph.Value) []float32 {
	return derived.Fact(store, weights.Data, fmt.Sprint("steps of ", weights.Shape[0]), func() []float32 { return Steps(weights) })
}
