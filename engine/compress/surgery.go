package compress

import (
	"math"
	"slices"
)

// damping is added to each channel's variance, as a share of the mean one, so that a fit to few samples stays modest.
const damping = 0.01

// surgery removes a block's channels one at a time, as the Optimal Brain Surgeon does single weights: it takes the
// one whose loss changes the readers' outputs least once the others have made up for it by least squares.
type surgery struct {
	*block
	weights [][]float32 // for each channel, all of the readers' weights that multiply it
	inverse [][]float64 // of the covariance of the channels that are left
	gone    []bool
	energy  float64 // roughly the variance of the readers' outputs, which makes the losses of different layers comparable
}

func (b *block) start() *surgery {
	s := &surgery{block: b, weights: make([][]float32, b.size), inverse: make([][]float64, b.size), gone: make([]bool, b.size)}
	for _, l := range b.readers {
		numbers := l.weights().Floats()
		l.eachWeight(func(at, _, in, _ int) {
			if c := in - b.first; c >= 0 && c < b.size {
				s.weights[c] = append(s.weights[c], numbers[at])
			}
		})
	}
	var trace float64
	for c := range b.size {
		variance := float64(b.covariance[c*b.size+c])
		trace, s.energy = trace+variance, s.energy+variance*squares(s.weights[c])*float64(b.maker.outputs())/float64(b.size)
	}
	for c := range b.size {
		for _, x := range b.covariance[c*b.size:][:b.size] {
			s.inverse[c] = append(s.inverse[c], float64(x))
		}
		s.inverse[c][c] += max(damping*trace/float64(b.size), 1e-20)
	}
	invert(s.inverse)
	return s
}

func (s *surgery) clone() *surgery {
	c := &surgery{block: s.block, gone: slices.Clone(s.gone), energy: s.energy}
	for i := range s.size {
		c.weights, c.inverse = append(c.weights, slices.Clone(s.weights[i])), append(c.inverse, slices.Clone(s.inverse[i]))
	}
	return c
}

// invert works in place by Gauss-Jordan elimination. A positive definite matrix needs no pivoting.
func invert(m [][]float64) {
	for k, pivotRow := range m {
		scale := 1 / pivotRow[k]
		pivotRow[k] = 1
		for i := range pivotRow {
			pivotRow[i] *= scale
		}
		for i, row := range m {
			if factor := row[k]; i != k {
				row[k] = 0
				subtract(row, pivotRow, factor)
			}
		}
	}
}

func subtract[T float32 | float64](from, other []T, times T) {
	other = other[:len(from)]
	for i := range from {
		from[i] -= times * other[i]
	}
}

func squares(numbers []float32) float64 {
	var sum float32
	for _, x := range numbers {
		sum += x * x
	}
	return float64(sum)
}

// remove takes so many channels, and returns what they cost.
func (s *surgery) remove(count int) (total float64) {
	for range count {
		victim, least := -1, math.Inf(1)
		for c, gone := range s.gone {
			if gone {
				continue
			}
			if loss := squares(s.weights[c]) / s.inverse[c][c]; victim < 0 || loss < least {
				victim, least = c, loss
			}
		}
		s.gone[victim], total = true, total+least/max(s.energy, 1e-30)
		for c, gone := range s.gone {
			if share := s.inverse[c][victim] / s.inverse[victim][victim]; !gone {
				subtract(s.weights[c], s.weights[victim], float32(share))
				subtract(s.inverse[c], s.inverse[victim], share)
			}
		}
		clear(s.weights[victim])
	}
	return total
}

// store gives the readers their refitted weights, and moves what the change took from their means into their biases.
func (s *surgery) store(web links) {
	next := make([]int, s.size)
	for _, l := range s.readers {
		l.Inputs[1] = constant(l.weights().Name, l.weights().Clone())
		numbers, drift := l.weights().Floats(), make([]float32, l.outputs())
		l.eachWeight(func(at, out, in, _ int) {
			if c := in - s.first; c >= 0 && c < s.size {
				drift[out] += (numbers[at] - s.weights[c][next[c]]) * s.mean[c]
				numbers[at] = s.weights[c][next[c]]
				next[c]++
			}
		})
		l.shift(drift, web)
	}
}
