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

// IsFaint reports a detection that a harmless change of its score would take under the threshold. Missing one does not show that a class is lost.
func IsFaint(score float32, minScore float64) bool {
	return float64(score) < minScore+min(harmlessGap, (1-minScore)/2)
}

// Detections credits a model by the F1 of each sample's detections against the original's, with each weighted by its score.
// A match is worth less as its score moves, and as its mask or key points do. Its figure is the plain F1 of all the detections.
func Detections(original []Answer, minScore float64) Measure {
	isClear := func(d task.Detection) bool { return float64(d.Score) >= ClearScore(minScore) }
	return func(sample int, got Answer) Outcome {
		want := original[sample].Detections
		o := compareBoxes(want, got.Detections, minScore)
		invents := slices.ContainsFunc(got.Detections, isClear) && o.Credit < keptCredit
		o.Evidence = slices.ContainsFunc(want, isClear) || invents
		return o
	}
}

func compareBoxes(want, got []task.Detection, minScore float64) Outcome {
	o := Outcome{Weight: float64(len(want) + len(got))}
	if o.Weight == 0 {
		return o
	}
	unmatched := slices.Clone(got)
	earned := 0.0
	for _, box := range want {
		credit := 0.0
		at, shared := bestMatch(box, unmatched)
		if at >= 0 {
			credit = creditForGap(scoreGap(box.Score, unmatched[at].Score))
			if box.Mask != nil || box.Keypoints != nil {
				credit *= shared
			}
			earned += credit * (weightOf(box) + weightOf(unmatched[at]))
			unmatched = slices.Delete(unmatched, at, at+1)
		}
		if !IsFaint(box.Score, minScore) {
			o.Findings = append(o.Findings, Finding{Class: nameOf(box.Label), Sure: box.Score >= sureScore, Kept: credit >= keptCredit})
		}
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

// bestMatch returns the index of the detection of the same class that is most nearly in its place, or -1.
func bestMatch(box task.Detection, others []task.Detection) (best int, most float64) {
	best = -1
	most = matchingIoU
	for at, other := range others {
		if other.Index != box.Index {
			continue
		}
		if shared := box.Overlap(other); shared >= most {
			best = at
			most = shared
		}
	}
	return best, most
}
