// Package stats summarises a list of measurements. No function reorders its argument.
package stats

import (
	"math"
	"slices"
)

// Number includes time.Duration.
type Number interface{ ~int | ~int64 | ~float64 }

// Median is the middle value, or the mean of the two in the middle. It is zero for no values.
func Median[N Number](values []N) N {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	lower := sorted[(len(sorted)-1)/2]
	upper := sorted[len(sorted)/2]
	return (lower + upper) / 2
}

// Quantile is the least of the values that the given share of them, from 0 to 1, do not exceed.
// It is zero for no values.
func Quantile[N Number](values []N, share float64) N {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	rank := int(math.Ceil(share * float64(len(sorted))))
	return sorted[max(rank, 1)-1]
}
