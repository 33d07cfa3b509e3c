package check

import (
	"math"
	"slices"

	"edged/task"
)

// matchingIoU is the share of their union that two boxes of one thing have in common.
const matchingIoU = 0.5

// ClearScore is the score from which a box shows that there was something to find.
// Any detector has a few boxes just above its threshold in an empty scene.
func ClearScore(minScore float64) float64 { return min(2*minScore, max(minScore, 0.5)) }

// Boxes credits a detector by the F1 of each sample's boxes against the original's, with each box weighted by
// its score, and a match worth less as its score moves. Its figure is the plain F1 of all the boxes.
func Boxes(original []Answer, minScore float64) Measure {
	isClear := func(d task.Detection) bool { return float64(d.Score) >= ClearScore(minScore) }
	return func(sample int, got Answer) Outcome {
		want := original[sample].Detections
		o := compareBoxes(want, got.Detections)
		invents := slices.ContainsFunc(got.Detections, isClear) && o.Credit < keptCredit
		o.Evidence = slices.ContainsFunc(want, isClear) || invents
		return o
	}
}

func compareBoxes(want, got []task.Detection) Outcome {
	o := Outcome{Weight: float64(len(want) + len(got))}
	if o.Weight == 0 {
		return o
	}
	unmatched := slices.Clone(got)
	earned := 0.0
	for _, box := range want {
		credit := 0.0
		at := bestMatch(box, unmatched)
		if at >= 0 {
			credit = creditForGap(scoreGap(box.Score, unmatched[at].Score))
			earned += credit * (weightOf(box) + weightOf(unmatched[at]))
			unmatched = slices.Delete(unmatched, at, at+1)
		}
		o.Findings = append(o.Findings, Finding{Class: nameOf(box.Label), Sure: box.Score >= sureScore, Kept: credit >= keptCredit})
	}
	possible := 0.0
	for _, box := range slices.Concat(want, got) {
		possible += weightOf(box)
	}
	o.Credit = clamp(earned / possible)
	o.Figure = 2 * float64(len(got)-len(unmatched)) / o.Weight
	return o
}

func weightOf(box task.Detection) float64 { return math.Abs(float64(box.Score)) }

// bestMatch returns the index of the box of the same class that overlaps most, or -1.
func bestMatch(box task.Detection, others []task.Detection) int {
	best := -1
	most := matchingIoU
	for at, other := range others {
		shared := box.Box.IoU(other.Box)
		if other.Index == box.Index && shared >= most {
			best = at
			most = shared
		}
	}
	return best
}
