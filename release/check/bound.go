package check

import (
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// Confidence is how often a lower bound must lie below the true mean.
const Confidence = 0.95

// Mean is the mean of independent values from 0 to 1. Its zero value has none.
type Mean struct {
	Count        int
	sum, squares float64
	highest      float64
}

// ShareOf is the Mean of count values, of which hits are 1 and the rest 0.
func ShareOf(hits, count int) Mean {
	return Mean{Count: count, sum: float64(hits), squares: float64(hits), highest: 1}
}

// Add counts one value.
func (m *Mean) Add(value float64) {
	value = clamp(value)
	m.Count++
	m.sum += value
	m.squares += value * value
	m.highest = max(m.highest, value)
}

// Estimate is the mean of the values seen.
func (m Mean) Estimate() float64 {
	if m.Count == 0 {
		return 0
	}
	return m.sum / float64(m.Count)
}

// LowerBound is what the true mean exceeds, at Confidence.
//
// It adds one value of zero, for the failure that the samples may have missed, and fits a beta distribution to the
// mean under random weights. For values of 0 and 1 that is exactly Clopper and Pearson's bound. Values that vary less get a closer one.
func (m Mean) LowerBound() float64 {
	const negligible = 1e-9
	if m.sum < negligible {
		return 0
	}
	count := float64(m.Count) + 1
	mean := m.sum / m.highest / count
	variance := (m.squares/(m.highest*m.highest)/count - mean*mean) / (count + 1)
	size := mean*(1-mean)/variance - 1
	return m.highest * mathext.InvRegIncBeta(mean*size, (1-mean)*size, 1-Confidence)
}

// CountToShow returns how many values like these would put the lower bound at target, or false if most would not.
func (m Mean) CountToShow(target float64, most int) (int, bool) {
	if m.Count == 0 {
		return 0, false
	}
	count := sort.Search(most+1, func(count int) bool {
		scale := float64(count) / float64(m.Count)
		return Mean{count, m.sum * scale, m.squares * scale, m.highest}.LowerBound() >= target
	})
	return count, count <= most
}
