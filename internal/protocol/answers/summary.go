// Package answers sums up what a model answers, and judges one stretch of such summaries against another.
// A summary holds counts alone: no input, text, box or single answer.
package answers

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// Gate names the judging of answers, in a rollout's gates and in a device's updates.
	Gate = "answers"
	// Least is the fewest answers in a summary, so that none stands for a single one.
	Least = 10
	// MaxLabels is how many labels a summary names: the most frequent.
	MaxLabels = 32
	// ScoreBins divides the scores from 0 to 1 evenly. One outside that range counts in the nearer end.
	ScoreBins = 10
)

// Summary counts some answers of one release.
type Summary struct {
	Count int64 `json:"count"`
	// Empty answers have no box, label or text, or only zeros.
	Empty int64 `json:"empty,omitempty"`
	// Found counts a detector's boxes, or a classifier's first choices. Labels and Scores divide them up.
	Found  int64            `json:"found,omitempty"`
	Labels map[string]int64 `json:"labels,omitempty"`
	Scores [ScoreBins]int64 `json:"scores,omitzero"`
	// Finishes counts a language model's answers by why they ended.
	Finishes map[string]int64 `json:"finishes,omitempty"`
	// Shadowed is the number of shadow runs that the release passed before it served, if they settled the matter.
	Shadowed int64 `json:"shadowed,omitempty"`
}

// Answer counts one. finish is empty unless a language model wrote it.
func (s *Summary) Answer(empty bool, finish string) {
	s.Count++
	if empty {
		s.Empty++
	}
	if finish != "" {
		add(&s.Finishes, finish, 1)
	}
}

// Find counts one thing in an answer.
func (s *Summary) Find(label string, score float32) {
	s.Found++
	add(&s.Labels, label, 1)
	bin := 0
	if score > 0 {
		bin = int(min(score*ScoreBins, ScoreBins-1))
	}
	s.Scores[bin]++
}

func add(counts *map[string]int64, key string, n int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	(*counts)[key] += n
}

// Merge adds another summary, and shares no memory with it.
func (s *Summary) Merge(other Summary) {
	s.Count += other.Count
	s.Empty += other.Empty
	s.Found += other.Found
	s.Shadowed = max(s.Shadowed, other.Shadowed)
	for bin, n := range other.Scores {
		s.Scores[bin] += n
	}
	for label, n := range other.Labels {
		add(&s.Labels, label, n)
	}
	for finish, n := range other.Finishes {
		add(&s.Finishes, finish, n)
	}
}

// Sum merges summaries into a new one.
func Sum(summaries []Summary) (sum Summary) {
	for _, s := range summaries {
		sum.Merge(s)
	}
	return sum
}

// Cut keeps the most frequent labels. The things with other labels still count as found.
func (s *Summary) Cut(labels int) {
	if len(s.Labels) <= labels {
		return
	}
	kept := make(map[string]int64, labels)
	for _, label := range Ranked(s.Labels)[:labels] {
		kept[label] = s.Labels[label]
	}
	s.Labels = kept
}

// Ranked lists the keys of some counts, the most frequent first.
func Ranked(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// Yield is how many things an answer holds on average. A text or a tensor that is not empty is one thing.
func (s Summary) Yield() float64 { return ratio(max(s.Found, s.Count-s.Empty), s.Count) }

// EmptyShare is from 0 to 1.
func (s Summary) EmptyShare() float64 { return ratio(s.Empty, s.Count) }

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
