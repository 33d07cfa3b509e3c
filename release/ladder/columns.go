package ladder

import (
	"fmt"
	"math"
	"slices"
)

const (
	// A column has moved if it correlates this well with another of the second variant,
	leastMatch = 0.9
	// leaves this many times less unexplained there than in its own place,
	leastGain = 8
	// and fits its own place no better than this.
	mostInPlace = 0.95

	// With this many classes, unrelated variants' scores for one input correlate by less than leastRelated, and related ones' by far more.
	manyColumns  = 100
	leastRelated = 0.15
	// A model whose best class hardly changes from view to view says nothing by its answers.
	leastWinners = 4

	maxProducts = 2e9 // bounds the search for moved columns to seconds
)

// table holds one output over all inputs. Each column is a class or a feature, and each row one observation of them all.
type table struct {
	name  string // for messages
	shape []int  // of one output, where rows can be compared only if it is the same
	rows  [][]float64
	// wholeAnswers says that each row answers one realistic input, so that variants' rows should resemble each other.
	wholeAnswers bool
}

func (t *table) compare(other *table) error {
	if other == nil || len(t.rows) == 0 || len(t.rows) != len(other.rows) || !slices.Equal(t.shape, other.shape) {
		return nil
	}
	columns := len(t.rows[0])
	if theirs := len(other.rows[0]); theirs != columns {
		return fmt.Errorf("%s has %d classes, not %d", t.name, theirs, columns)
	}
	a, b := onOneScale(t.rows, other.rows)
	if columns*columns*len(a) <= maxProducts {
		if from, to, moved := findMoved(transposed(a), transposed(b)); moved {
			return fmt.Errorf("%s has class %d in the place of class %d", t.name, from, to)
		}
	}
	if !t.wholeAnswers || columns < manyColumns || min(winners(a), winners(b)) < leastWinners {
		return nil
	}
	related := 0.0
	for i := range a {
		related += dot(standardised(a[i]), standardised(b[i])) / float64(len(a))
	}
	if related < leastRelated {
		return fmt.Errorf("%s is unrelated for the same inputs (a correlation of %.2f)", t.name, related)
	}
	return nil
}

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

// findMoved looks for columns of a that have changed places among themselves in b.
// Among a thousand classes one may resemble another by chance, but those do not close into a cycle.
func findMoved(a, b [][]float64) (from, to int, found bool) {
	for i := range a {
		a[i] = standardised(a[i])
		b[i] = standardised(b[i])
	}
	places := map[int]int{}
	for i := range a {
		inPlace := dot(a[i], b[i])
		if inPlace > mostInPlace {
			continue
		}
		best := max(leastMatch, 1-(1-inPlace)/leastGain)
		for j := range b {
			if match := dot(a[i], b[j]); match > best {
				best = match
				places[i] = j
			}
		}
	}
	for from := range a {
		at, moved := places[from]
		for step := 0; moved && at != from && step < len(places); step++ {
			at, moved = places[at]
		}
		if moved && at == from {
			return from, places[from], true
		}
	}
	return 0, 0, false
}

// winners counts the columns that are highest in some row.
func winners(rows [][]float64) int {
	seen := map[int]bool{}
	for _, row := range rows {
		seen[slices.Index(row, slices.Max(row))] = true
	}
	return len(seen)
}

func transposed(rows [][]float64) [][]float64 {
	columns := make([][]float64, len(rows[0]))
	for _, row := range rows {
		for j, v := range row {
			columns[j] = append(columns[j], v)
		}
	}
	return columns
}

func centred(values []float64) []float64 {
	mean := 0.0
	for _, v := range values {
		mean += v / float64(len(values))
	}
	result := make([]float64, len(values))
	for i, v := range values {
		result[i] = v - mean
	}
	return result
}

// standardised has a mean of 0 and a length of 1, so that a dot product is a correlation. It is all 0 if only rounding makes values differ.
func standardised(values []float64) []float64 {
	result := centred(values)
	length := math.Sqrt(dot(result, result))
	if !(length > 1e-5*math.Sqrt(dot(values, values))) {
		return make([]float64, len(values))
	}
	for i := range result {
		result[i] /= length
	}
	return result
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
