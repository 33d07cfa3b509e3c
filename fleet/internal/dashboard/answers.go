package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edged/fleet/internal/archive"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
)

const (
	maxShownLabels = 6
	// The histogram of scores is drawn in these units. An empty bin is one high.
	binWidth, histogramHeight = 10, 24
)

// answersRow is what one release answered over the period shown.
type answersRow struct{ protocol.Answers }

func percentOf(part, whole int64) string {
	return answers.Round(100*float64(part)/float64(max(whole, 1))) + "%"
}

// EmptyPercent is with its unit.
func (r answersRow) EmptyPercent() string { return percentOf(r.Empty, r.Count) }

// Commonest lists labels or finish reasons, each with its share.
func (r answersRow) Commonest() (list []string) {
	counts, total := r.Labels, r.Found
	if len(r.Finishes) > 0 {
		counts, total = r.Finishes, r.Count
	}
	ranked := answers.Ranked(counts)
	for _, key := range ranked[:min(len(ranked), maxShownLabels)] {
		list = append(list, key+" "+percentOf(counts[key], total))
	}
	return list
}

// bar is the top left corner of one bin.
type bar struct{ X, Y int64 }

// Bars draws the scores.
func (r answersRow) Bars() (bars []bar) {
	tallest := max(slices.Max(r.Scores[:]), 1)
	for bin, count := range r.Scores {
		bars = append(bars, bar{X: int64(bin) * binWidth, Y: (histogramHeight - 1) * (tallest - count) / tallest})
	}
	return bars
}

// ScoreWords says what Bars shows.
func (r answersRow) ScoreWords() string {
	var parts []string
	for bin, count := range r.Scores {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s from %g", percentOf(count, r.Found), float64(bin)/answers.ScoreBins))
		}
	}
	return strings.Join(parts, ", ")
}

// answersIn lists each model's releases together, in the order in which they first served.
func answersIn(samples []protocol.Sample) (rows []answersRow) {
	for _, a := range archive.Merge(samples).Answers {
		rows = append(rows, answersRow{a})
	}
	slices.SortStableFunc(rows, func(a, b answersRow) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

func answersOf(sample protocol.Sample, model string) (sum answers.Summary) {
	for _, a := range sample.Answers {
		if a.Name == model {
			sum.Merge(a.Summary)
		}
	}
	return sum
}

func thingsFound(model string) reading {
	return func(s protocol.Sample) (float64, bool) {
		sum := answersOf(s, model)
		return sum.Yield(), sum.Count > 0
	}
}

// findsThings tells a detector from a model that gives one label or text each time.
func findsThings(samples []protocol.Sample, model string) bool {
	var sum answers.Summary
	for _, s := range samples {
		sum.Merge(answersOf(s, model))
	}
	return sum.Found > 0 && sum.Found != sum.Count
}
