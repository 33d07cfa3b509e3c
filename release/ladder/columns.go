package ladder

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

const (
	// One column has moved if it correlates this well with another of the second variant,
	leastMatch = 0.9
	// leaves this many times less unexplained there than in its own place,
	leastGain = 8
	// and fits its own place no better than this.
	mostInPlace = 0.95

	// Different networks for the same classes correlate by about 0.3 or more on average, even on images unlike their training.
	// Their columns are in another order if they correlate by less than this,
	leastRelated = 0.15
	// and by this much more elsewhere.
	leastMeanGain = 0.3
	// A mean of few columns varies by chance. This, divided by their number, allows for that in either mean.
	chance = 0.6
	// A model whose best class hardly changes from view to view says nothing by its answers.
	leastWinners = 3

	maxProducts = 2_000_000_000 // bounds the search for columns to seconds
)

// table holds one output over all inputs. Each column is a class or a feature, and each row one observation of them all.
type table struct {
	name  string // for messages
	shape []int  // of one output, where rows can be compared only if it is the same
	rows  [][]float64
	// wholeAnswers says that each row answers one realistic input, so that even different networks' columns should correlate.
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
	matches := matchColumns(a, b)
	places := map[int]int{}
	var inPlace, anywhere float64
	for _, m := range matches {
		if m.hasMoved() {
			places[m.column] = m.place
		}
		inPlace += m.inPlace / float64(len(matches))
		anywhere += m.best / float64(len(matches))
	}
	if from, found := findCycle(places); found {
		return fmt.Errorf("%s has class %d in the place of class %d", t.name, from, places[from])
	}
	if !t.wholeAnswers || min(winners(a), winners(b)) < min(leastWinners, columns) {
		return nil
	}
	margin := chance / float64(columns)
	if inPlace < leastRelated+margin && anywhere-inPlace > leastMeanGain+2*margin {
		return fmt.Errorf("%s fits another order better: its scores correlate by %.2f class for class, and by %.2f with other classes", t.name, inPlace, anywhere)
	}
	return nil
}

// match says how one column of the best variant correlates with the other variant's columns.
type match struct {
	column  int
	inPlace float64
	place   int // where it correlates best
	best    float64
}

func (m match) hasMoved() bool {
	return m.inPlace <= mostInPlace && m.best > max(leastMatch, 1-(1-m.inPlace)/leastGain)
}

// matchColumns takes every column of a, or an even spread of them if there are tens of thousands.
func matchColumns(a, b [][]float64) []match {
	ours := standardColumns(a)
	theirs := standardColumns(b)
	stride := 1 + len(ours)*len(theirs)*len(a)/maxProducts
	var matches []match
	for i := 0; i < len(ours); i += stride {
		inPlace := dot(ours[i], theirs[i])
		m := match{column: i, inPlace: inPlace, place: i, best: inPlace}
		for j := range theirs {
			if correlation := dot(ours[i], theirs[j]); correlation > m.best {
				m.place = j
				m.best = correlation
			}
		}
		matches = append(matches, m)
	}
	return matches
}

// findCycle returns a class that has changed places with others.
// Among a thousand classes one may resemble another by chance, but those do not close into a cycle.
func findCycle(places map[int]int) (from int, found bool) {
	for _, from := range slices.Sorted(maps.Keys(places)) {
		at, moved := places[from]
		for step := 0; moved && at != from && step < len(places); step++ {
			at, moved = places[at]
		}
		if moved && at == from {
			return from, true
		}
	}
	return 0, false
}

// winners counts the columns that are highest in some row.
func winners(rows [][]float64) int {
	seen := map[int]bool{}
	for _, row := range rows {
		seen[slices.Index(row, slices.Max(row))] = true
	}
	return len(seen)
}

func standardColumns(rows [][]float64) [][]float64 {
	columns := make([][]float64, len(rows[0]))
	for _, row := range rows {
		for j, v := range row {
			columns[j] = append(columns[j], v)
		}
	}
	for j := range columns {
		columns[j] = standardised(columns[j])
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
