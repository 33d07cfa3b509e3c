package protocol

import "edged/internal/protocol/answers"

const (
	maxLabelLength = 48 // in characters
	maxFinishes    = 8
)

// Bound is Status.Bound for a summary of answers.
func (a *Answers) Bound() {
	boundNames(&a.Name, &a.Version)
	a.Count = clamp(a.Count, maxCount)
	a.Empty = clamp(a.Empty, a.Count)
	a.Found = clamp(a.Found, maxCount)
	a.Shadowed = clamp(a.Shadowed, maxCount)
	for bin := range a.Scores {
		a.Scores[bin] = clamp(a.Scores[bin], a.Found)
	}
	a.Labels = boundCounts(a.Labels, answers.MaxLabels, a.Found)
	a.Finishes = boundCounts(a.Finishes, maxFinishes, a.Count)
}

// boundCounts keeps the largest counts, with no more than total in all.
func boundCounts(given map[string]int64, keys int, total int64) map[string]int64 {
	var kept map[string]int64
	for _, key := range first(answers.Ranked(given), keys) {
		count := clamp(given[key], total)
		if count == 0 {
			break
		}
		if kept == nil {
			kept = map[string]int64{}
		}
		kept[Line(key, maxLabelLength)] += count
		total -= count
	}
	return kept
}
