package protocol

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestMergedSketchesGiveQuantilesWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var merged Sketch
	var exact []float64
	for range 20 {
		var part Sketch
		for scale := math.Exp(3 * random.NormFloat64()); part.Count() < 500; {
			ms := 0.01 + scale*math.Exp(random.NormFloat64())
			part.Add(time.Duration(ms*1e6), 1)
			exact = append(exact, ms)
		}
		merged.Merge(part)
	}
	merged.Merge(Sketch{{-1, 5}, {1 << 40, 5}, {100, -5}, {100, math.MaxInt64}})
	slices.Sort(exact)
	for _, q := range []float64{0, 0.5, 0.9, 0.99, 1} {
		if got, want := merged.QuantileMs(q), exact[int(q*float64(len(exact)-1))]; math.Abs(got/want-1) > 0.01 {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}
