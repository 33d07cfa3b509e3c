package embed

import (
	"math"

	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// pool makes one vector of the rows from first up to end, as sentence-transformers does.
func pool(mode string, states tensor.Grid, first, end int) []float64 {
	switch mode {
	case manifest.PoolingCLS:
		end = first + 1
	case manifest.PoolingLastToken:
		first = end - 1
	}
	vector := make([]float64, states.Columns)
	total := 0.0
	for row := first; row < end; row++ {
		weight := 1.0
		if mode == manifest.PoolingWeightedMean {
			weight = float64(row + 1)
		}
		total += weight
		for i := range vector {
			if mode == manifest.PoolingMax && row > first {
				vector[i] = max(vector[i], states.At(row, i))
			} else {
				vector[i] += weight * states.At(row, i)
			}
		}
	}
	switch mode {
	case manifest.PoolingMax:
		return vector
	case manifest.PoolingMeanSqrtLen:
		total = math.Sqrt(total)
	}
	for i := range vector {
		vector[i] /= total
	}
	return vector
}
