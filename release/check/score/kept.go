package score

import (
	"math"
	"math/rand/v2"
	"slices"

	"edged/release/check"
)

// resamplings is how many other sets of samples are drawn from the given ones, to see how far a share could be luck.
const resamplings = 200

// Kept is the share of one model's figure that another keeps on the same samples.
type Kept struct {
	// Count is how many samples have labels.
	Count    int
	estimate float64
	margin   float64 // by which the resampled shares fall short of it, at check.Confidence
}

// Kept compares two models' results by mean IoU or by mAP. The latter must hold both when ranked and as served,
// since a model whose scores have sunk keeps its order but tells callers nothing.
func (j *Judge) Kept(original, other []Result) Kept {
	before, after := j.valuers(original), j.valuers(other)
	shareOf := func(weights []int) float64 {
		least := math.Inf(1)
		for i := range before {
			if whole := before[i](weights); whole > 0 {
				least = min(least, after[i](weights)/whole)
			}
		}
		return least
	}
	var k Kept
	for _, r := range original {
		if len(r.Findings) > 0 {
			k.Count++
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	var shares []float64
	for range resamplings {
		weights := make([]int, len(original))
		for range original {
			weights[random.IntN(len(weights))]++
		}
		shares = append(shares, min(shareOf(weights), 1))
	}
	slices.Sort(shares)
	k.estimate = min(shareOf(nil), 1)
	k.margin = max(k.estimate-shares[int((1-check.Confidence)*resamplings)], 0)
	return k
}

func (j *Judge) valuers(results []Result) []func(weights []int) float64 {
	if j.Measure == Regions {
		return []func([]int) float64{func(weights []int) float64 { return j.sumRegions(results, weights).MeanIoU }}
	}
	var valuers []func([]int) float64
	for _, served := range []bool{false, true} {
		ranked := rank(results, j.Measure, served)
		valuers = append(valuers, func(weights []int) float64 {
			_, mean := ranked.precisions(weights)
			return mean.mean()
		})
	}
	return valuers
}

// Estimate is the share on these samples, and at most 1.
func (k Kept) Estimate() float64 { return k.estimate }

// LowerBound is what the true share exceeds, at check.Confidence.
func (k Kept) LowerBound() float64 { return k.boundWith(k.Count) }

// boundWith also allows for a failure that so many samples may all have missed, which resampling them cannot show.
func (k Kept) boundWith(count int) float64 {
	if count == 0 {
		return 0
	}
	unseen := k.estimate * (1 - check.ShareOf(count, count).LowerBound())
	seen := k.margin * math.Sqrt(share(k.Count, count))
	return max(k.estimate-math.Hypot(seen, unseen), 0)
}

// CountToShow returns how many samples like these would put the lower bound at target, or false if most would not.
func (k Kept) CountToShow(target float64, most int) (int, bool) {
	for count := k.Count + 1; count <= most; count++ {
		if k.boundWith(count) >= target {
			return count, true
		}
	}
	return 0, false
}
