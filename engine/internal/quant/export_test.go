package quant

import "testing"

// EachSet runs test with every set of routines that the processor has.
func EachSet(t *testing.T, test func(t *testing.T, rounds bool)) {
	defer func(best *routines) { active = best }(active)
	for _, active = range supported() {
		t.Run(active.name, func(t *testing.T) { test(t, active.products[Q8_0] != nil) })
	}
}

// Rounded returns the input as the quantised products see it.
func (in *Input) Rounded() []float32 {
	x := make([]float32, len(in.codes))
	for i, code := range in.codes {
		x[i] = in.scales[i/chunk] * float32(code)
	}
	return x
}
