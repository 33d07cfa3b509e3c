package heatfit

import "math"

const mostUnknowns = 7

// cholesky is the lower factor of a small symmetric matrix. A library for this would outweigh the rest of the report in the device's binary.
type cholesky [mostUnknowns][mostUnknowns]float64

// factor fails for a matrix whose columns all but depend on each other.
func factor(size int, element func(i, j int) float64) (lower cholesky, ok bool) {
	for i := range size {
		for j := range i {
			lower[i][j] = (element(i, j) - dot(lower[i][:j], lower[j][:])) / lower[j][j]
		}
		pivot := element(i, i) - dot(lower[i][:i], lower[i][:])
		if pivot <= 1e-10*element(i, i) {
			return lower, false
		}
		lower[i][i] = math.Sqrt(pivot)
	}
	return lower, true
}

func (lower *cholesky) solve(b []float64) []float64 {
	x := make([]float64, len(b))
	for i := range x {
		x[i] = (b[i] - dot(x[:i], lower[i][:])) / lower[i][i]
	}
	for i := len(x) - 1; i >= 0; i-- {
		for j := i + 1; j < len(x); j++ {
			x[i] -= lower[j][i] * x[j]
		}
		x[i] /= lower[i][i]
	}
	return x
}

// dot goes over the length of a.
func dot(a, b []float64) (total float64) {
	for i, v := range a {
		total += v * b[i]
	}
	return total
}
