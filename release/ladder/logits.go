package ladder

import (
	"math"
	"slices"
)

// onOneScale turns probabilities back into logits, in which the unlikely classes vary too. Rounding may have left one
// variant with zeros, so both get its floor. Softmax forgets a row's mean, so that is taken from logits too.
func onOneScale(a, b [][]float64) (_, _ [][]float64) {
	if !areProbabilities(a) && !areProbabilities(b) {
		return a, b
	}
	floor := 0.0
	if areProbabilities(a) && areProbabilities(b) {
		floor = max(floorOf(a), floorOf(b))
	}
	return logits(a, floor), logits(b, floor)
}

func areProbabilities(rows [][]float64) bool {
	return !slices.ContainsFunc(rows, func(row []float64) bool { return slices.Min(row) < 0 || slices.Max(row) > 1 })
}

// floorOf is the least value above zero, if there are zeros.
func floorOf(rows [][]float64) float64 {
	least, hasZero := 1.0, false
	for _, row := range rows {
		for _, v := range row {
			if v == 0 {
				hasZero = true
			} else {
				least = min(least, v)
			}
		}
	}
	if !hasZero {
		return 0
	}
	return least / 2
}

func logits(rows [][]float64, floor float64) [][]float64 {
	takeLog := areProbabilities(rows)
	floor = max(floor, floorOf(rows))
	result := make([][]float64, len(rows))
	for i, row := range rows {
		row = slices.Clone(row)
		for j := 0; takeLog && j < len(row); j++ {
			row[j] = math.Log(max(row[j], floor))
		}
		result[i] = centred(row)
	}
	return result
}
