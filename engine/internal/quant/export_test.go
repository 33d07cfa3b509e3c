package quant

import (
	"testing"

	"edged/engine/internal/kernel/guard"
)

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

// Guarded copies a list to lie against a page that faults.
func Guarded[T any](t *testing.T, list []T, atStart bool) []T {
	return append(guard.Slice[T](t, len(list), atStart)[:0], list...)
}

// GuardedInput has guarded room for just so many elements.
func GuardedInput(t *testing.T, length int, atStart bool) Input {
	entries := 3 * (length / chunk)
	return Input{codes: guard.Slice[int8](t, length, atStart), scales: guard.Slice[float32](t, entries, atStart), sums: guard.Slice[float32](t, entries, atStart)}
}
