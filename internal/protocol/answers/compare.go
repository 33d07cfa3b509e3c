package answers

import (
	"math"
	"slices"
	"strconv"
)

// A change is harm only if it is several times what a better model or a passing cloud would bring.
const (
	// Blind is a yield that falls by this factor, and a flood one that rises by it and by floodMargin things an answer.
	yieldFactor = 4
	floodMargin = 5
	// A class is lost if its share of what is found falls by this factor, from at least leastShare.
	classFactor = 3
	leastShare  = 0.05
	// A language model runs on if the share of its answers that reach their limit rises by this much.
	runOnMargin = 0.5

	// leastExpected is how many things must be missing, for their absence to be no accident.
	leastExpected = 20
	// Each side needs this many summaries, since the answers within one are often of one scene.
	leastSummaries = 3
)

// lengthFinish is the finish reason of an answer that reached its limit of tokens.
const lengthFinish = "length"

// Enough reports whether a stretch of summaries can be compared with another.
func Enough(stretch []Summary) bool { return len(stretch) >= leastSummaries }

// Compare returns the harm that after shows, or nil. Both are in order of time. Scenes change by
// themselves, so after must be far outside all that before shows in any stretch of the same length.
func Compare(before, after []Summary) *Harm {
	if !Enough(before) || !Enough(after) {
		return nil
	}
	length := min(len(after), (len(before)+1)/2)
	return against(windows(before, length), Sum(before), Sum(after))
}

// Suspect is Compare against only the average of before. That is no evidence on one device, but it is on many at once.
func Suspect(before, after []Summary) *Harm {
	if !Enough(before) || !Enough(after) {
		return nil
	}
	usual := Sum(before)
	return against([]Summary{usual}, usual, Sum(after))
}

// windows sums every run of that many summaries.
func windows(stretch []Summary, length int) []Summary {
	// Starts that are closer than this give much the same sums, at a cost that grows with the square of the length.
	step := max(length/8, 1)
	var sums []Summary
	for end := len(stretch); end >= length; end -= step {
		sums = append(sums, Sum(stretch[end-length:end]))
	}
	return sums
}

func against(earlier []Summary, usual, now Summary) *Harm {
	least, most := span(earlier, Summary.Yield)
	_, mostCut := span(earlier, cutShare)
	switch {
	case now.Yield() <= least/yieldFactor && least*float64(now.Count) >= leastExpected:
		return blindness(usual, now)
	case now.Yield() >= max(most*yieldFactor, most+floodMargin):
		return &Harm{Kind: Floods, Before: usual.Yield(), After: now.Yield(), Unit: PerAnswer}
	case cutShare(now) >= mostCut+runOnMargin && now.Finishes[lengthFinish] >= leastExpected:
		return &Harm{Kind: RunsOn, Before: 100 * cutShare(usual), After: 100 * cutShare(now), Unit: Percent}
	case isNumbered(usual) != isNumbered(now): // the classes have been given names, or have lost them
		return nil
	}
	for _, label := range Ranked(usual.Labels) {
		if harm := lossOf(label, earlier, usual, now); harm != nil {
			return harm
		}
	}
	return nil
}

func blindness(usual, now Summary) *Harm {
	if usual.Found == 0 {
		return &Harm{Kind: Blind, Before: 100 * usual.EmptyShare(), After: 100 * now.EmptyShare(), Unit: Percent}
	}
	return &Harm{Kind: Blind, Before: usual.Yield(), After: now.Yield(), Unit: PerAnswer}
}

// lossOf needs both a label's share and its rate to fall. The share alone falls when a model also learns to find other things.
func lossOf(label string, earlier []Summary, usual, now Summary) *Harm {
	share := func(s Summary) float64 { return s.Share(label) }
	showing := slices.DeleteFunc(slices.Clone(earlier), func(s Summary) bool { return s.Found == 0 })
	least, _ := span(showing, share)
	lostShare := least >= leastShare && share(now) <= least/classFactor && least*float64(now.Found) >= leastExpected
	lostRate := share(now)*now.Yield() <= share(usual)*usual.Yield()/2
	if !lostShare || !lostRate {
		return nil
	}
	harm := &Harm{Kind: Loses, Label: label, Before: 100 * share(usual), After: 100 * share(now), Unit: Percent}
	// Where a class is only lost, the others keep their proportions. One that rises far beyond that has taken its place.
	spread := (1 - share(now)) / max(1-share(usual), leastShare)
	// If most things had that class, and as many are still found, then they have another whatever the proportions.
	if share(usual) > 0.5 && now.Yield() > usual.Yield()*(1-share(usual)/2) {
		spread = 1
	}
	mostGained := (share(usual) - share(now)) / 2
	for _, other := range Ranked(now.Labels) {
		gained := now.Share(other) - usual.Share(other)*spread
		if gained >= mostGained {
			mostGained = gained
			harm.Kind = Swaps
			harm.Instead = other
		}
	}
	return harm
}

// Sighted reports whether enough of the answers hold something, to show that the release is not blind.
func (s Summary) Sighted() bool { return s.Count-s.Empty >= Least }

// Share is that of a label in what is found, from 0 to 1.
func (s Summary) Share(label string) float64 { return ratio(s.Labels[label], s.Found) }

func cutShare(s Summary) float64 { return ratio(s.Finishes[lengthFinish], s.Count) }

// isNumbered reports whether the release has no labels, and so calls its classes by their indices.
func isNumbered(s Summary) bool {
	for label := range s.Labels {
		if _, err := strconv.Atoi(label); err != nil {
			return false
		}
	}
	return len(s.Labels) > 0
}

// span is the least and the greatest of a figure. Both are zero if there are no summaries.
func span(summaries []Summary, figure func(Summary) float64) (least, most float64) {
	if len(summaries) == 0 {
		return 0, 0
	}
	least = math.Inf(1)
	for _, s := range summaries {
		least = min(least, figure(s))
		most = max(most, figure(s))
	}
	return least, most
}
