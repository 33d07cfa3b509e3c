package quant

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEncodingLosesNoMoreThanItsBitsMust(t *testing.T) {
	random, weights := rand.New(rand.NewPCG(1, 2)), make([]float32, 64*256)
	for i := range weights {
		weights[i] = 0.02 * float32(random.NormFloat64())
	}
	// The root mean square error on normal weights, as a share of their own.
	for f, limit := range map[Format]float64{Q8_0: 0.006, Q6_K: 0.019, Q5_0: 0.042, Q4_K: 0.073, Q4_0: 0.084} {
		roundTrip := func(in []float32) []float32 {
			data, out := make([]byte, f.Bytes(len(in))), make([]float32, len(in))
			f.Encode(data, in)
			f.Decode(out, data)
			return out
		}
		var wrong float64
		for i, got := range roundTrip(weights) {
			wrong += math.Pow(float64(got-weights[i]), 2)
		}
		if share := math.Sqrt(wrong/float64(len(weights))) / 0.02; !(share < limit) {
			t.Errorf("%v is off by %.4f", f, share)
		}
		for _, same := range []float32{0, 1e-38, 0.5, -3} {
			if got := roundTrip(slices.Repeat([]float32{same}, 256)); !(math.Abs(float64(got[77]-same)) < 0.01) {
				t.Errorf("%v turns a block of %g into %g", f, same, got[77])
			}
		}
	}
}
